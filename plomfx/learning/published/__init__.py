"""PLoM as published: section 7 and appendix C of the overview."""
