"""HCF: the hybrid cascade filter (Dey)."""
