"""Trees, rules and answers in words."""
