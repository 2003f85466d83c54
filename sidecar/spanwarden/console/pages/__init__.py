"""One module for each part of the console. `app` has their routes."""
