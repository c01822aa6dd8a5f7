"""Each public option moves the result as documented through the public API."""
