"""Grade a whole class, from the LMS download to the grade upload."""
