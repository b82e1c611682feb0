"""One HTML file that holds the rankings and every trace."""
