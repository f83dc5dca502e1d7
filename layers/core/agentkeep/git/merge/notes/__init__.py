"""The merge of notes: Markdown and plain text, in which edits that merely touch are no conflict.

`edits` works out what each side did to the base, and `combine` applies both sides' edits. Every line here ends in LF.
"""
