"""Files in place of a tracker."""
