"""What an operator or a program can do to a site: feed, search, judge, edit, export and erase."""
