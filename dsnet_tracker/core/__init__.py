"""Result types, errors, the settings base, atomic files and worker processes."""
