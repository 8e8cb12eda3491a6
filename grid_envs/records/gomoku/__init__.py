"""What only records of five in a row have: `.psq` files, SGF files and a rule named by a caller."""
