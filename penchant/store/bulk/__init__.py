"""Imports and exports: whole tables at a time, in SQL that both databases read alike."""
