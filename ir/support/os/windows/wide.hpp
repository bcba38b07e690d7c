// Windows's own header, and its two habits: text in UTF-16, and handles.
#pragma once

#include <memory>
#include <string>
#include <string_view>

#define WIN32_LEAN_AND_MEAN
#include <windows.h>

namespace rewrite::os {

[[nodiscard]] inline std::wstring wide(std::string_view text) {
  std::wstring made(text.size(), L'\0');
  made.resize(::MultiByteToWideChar(CP_UTF8, 0, text.data(), text.size(), made.data(), made.size()));
  return made;
}

[[nodiscard]] inline std::string narrow(std::wstring_view text) {
  std::string made(3 * text.size(), '\0');
  made.resize(::WideCharToMultiByte(CP_UTF8, 0, text.data(), text.size(), made.data(), made.size(), nullptr, nullptr));
  return made;
}

/// What `fill(buffer, size)` writes, or empty if it fails. No path and no variable is longer than this buffer.
template <typename Fill>
[[nodiscard]] std::string text_from(const Fill& fill) {
  constexpr DWORD kLongest = 1 << 15;
  std::wstring buffer(kLongest, L'\0');
  const DWORD length = fill(buffer.data(), kLongest);
  return length < kLongest ? narrow({buffer.data(), length}) : "";
}

struct HandleCloser {
  void operator()(HANDLE handle) const { ::CloseHandle(handle); }
};
using Handle = std::unique_ptr<void, HandleCloser>;

}  // namespace rewrite::os
