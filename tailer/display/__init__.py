"""Words, numbers and documents, as the command line and the page both show them."""
