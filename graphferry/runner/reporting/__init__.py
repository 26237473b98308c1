"""What a copy or a diff tells of itself: its totals while it runs, and its report file."""
