"""Write marks.csv and import its edits, as an alternative to the marking page."""
