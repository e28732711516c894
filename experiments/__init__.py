"""One script per experiment of the papers. Run each as `python -m experiments.<name>`."""
