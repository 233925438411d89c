"""The reverse process and the likelihood of a score, and how far either is from the truth."""
