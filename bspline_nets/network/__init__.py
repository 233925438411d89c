"""Networks (Definition 2.1), their calculus (Lemmas F.1-F.3), sizes and files."""
