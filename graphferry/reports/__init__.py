"""Renders any run's report as HTML, Markdown or text, from one `Document`."""
