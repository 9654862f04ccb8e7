"""Write the output files from the stored results, the marks and the late policy, without grading anything."""
