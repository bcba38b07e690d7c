#include "patterns/doctest.hpp"

REWRITE_PATTERN_SUITE();
