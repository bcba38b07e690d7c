// MinGW's own fused multiply-adds round more than once, so results would depend on the processor's instruction set.
// These take their place, and call those of Windows's newer C library, which can't be linked beside the older one.
#include <cmath>

#include "ir/support/os/windows/wide.hpp"

namespace {

template <typename Real>
auto fma_of_ucrt(const char* name) {
  const HMODULE library = ::LoadLibraryExW(L"ucrtbase.dll", nullptr, LOAD_LIBRARY_SEARCH_SYSTEM32);
  return reinterpret_cast<Real (*)(Real, Real, Real)>(reinterpret_cast<void (*)()>(::GetProcAddress(library, name)));
}

}  // namespace

extern "C" float fmaf(float a, float b, float c) {
  static const auto exact = fma_of_ucrt<float>("fmaf");
  return exact(a, b, c);
}

extern "C" double fma(double a, double b, double c) {
  static const auto exact = fma_of_ucrt<double>("fma");
  return exact(a, b, c);
}
