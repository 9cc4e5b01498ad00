"""--time and --panel: each row's period, and its neighbours in time. The rows themselves stay in the file's order."""
