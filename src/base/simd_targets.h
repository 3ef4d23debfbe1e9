#pragma once

// Highway compiles a file once for each instruction set, and picks one at run time. On x86 the
// baseline, AVX2 and AVX-512 are enough. Include this before any header of Highway.
#define HWY_DISABLED_TARGETS \
  (HWY_SSSE3 | HWY_SSE4 | HWY_AVX3_DL | HWY_AVX3_ZEN4 | HWY_AVX3_SPR | HWY_AVX10_2)
