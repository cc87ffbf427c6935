"""The application: settings, command line, runner, gallery, training and evaluation."""
