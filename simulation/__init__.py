"""Eyes, trackers and labs whose truth is known. The tests and the benchmarks share them."""
