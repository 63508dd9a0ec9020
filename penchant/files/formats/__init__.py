"""One reader for each kind of source. All give the same thing: numbered rows of text cells."""
