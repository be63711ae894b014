"""Looking at data: reprs, pages of rows and statistics, as text and as HTML."""
