"""The five interfaces that features talk to, and their `local` and `aws` backends."""
