"""What an operator can do with a gallery. The console and the command line both come here."""
