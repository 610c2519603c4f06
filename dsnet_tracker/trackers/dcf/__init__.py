"""MSC-DCF: closed-form correlation filters on DSNet's features (Wu et al., section 4.1)."""
