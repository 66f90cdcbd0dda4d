"""Hook handling that is the same for every coding tool."""
