// A stand-in for ExecuTorch's Ethos-U backend, which only a board's build has. It uses memory as that does: it takes
// the scratch from the temporary allocator, copies the inputs in, calls the driver, and copies the outputs out.
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <string_view>

#include <executorch/runtime/backend/interface.h>

extern "C" {
#include "ethosu_driver.h"
}

namespace {

namespace et = executorch::runtime;

struct Port {
  std::int32_t shape[6];
  std::int32_t element_bytes;
  std::int32_t offset;
  std::int32_t region;
};

std::int32_t word_at(const void* place) { return *static_cast<const std::int32_t*>(place); }

/// `memcpy` may be given one address twice, but no other overlap.
void copy(char* to, const char* from, std::size_t bytes) {
  if (to != from && to < from + bytes && from < to + bytes) std::abort();
  std::memmove(to, from, bytes);
}

struct SimulatedEthosU final : et::BackendInterface {
  [[nodiscard]] bool is_available() const override { return true; }

  et::Result<et::DelegateHandle*> init(et::BackendInitContext&, et::FreeableBuffer* payload,
                                       et::ArrayRef<et::CompileSpec>) const override {
    return payload;
  }

  et::Error execute(et::BackendExecutionContext& context, et::DelegateHandle* handle,
                    et::Span<et::EValue*> arguments) const override {
    std::map<std::string, std::string_view> blocks;
    const auto* next = static_cast<const char*>(static_cast<et::FreeableBuffer*>(handle)->data());
    for (; !blocks.count("vela_end_stream"); next += 32 + ((word_at(next + 16) + 15) & -16))
      blocks[next] = {next + 32, static_cast<std::size_t>(word_at(next + 16))};

    const std::size_t scratch_bytes = word_at(blocks["scratch_size"].data());
    auto* scratch = static_cast<char*>(context.get_temp_allocator()->allocate(scratch_bytes, 16));
    if (scratch == nullptr) return et::Error::MemoryAllocationFailed;
    et::EValue** argument = arguments.begin();
    const auto copy_ports = [&](const std::string& side) {
      const auto* ports = reinterpret_cast<const Port*>(blocks[side].data() + 4);
      for (int i = 0; i < word_at(blocks[side].data()); ++i) {
        const auto tensor = (*argument++)->toTensor();
        char* own = tensor.mutable_data_ptr<char>();
        char* port = scratch + ports[i].offset;
        side == "inputs" ? copy(port, own, tensor.nbytes()) : copy(own, port, tensor.nbytes());
      }
    };

    copy_ports("inputs");
    std::uint64_t bases[] = {reinterpret_cast<std::uintptr_t>(blocks["weight_data"].data()),
                             reinterpret_cast<std::uintptr_t>(scratch), reinterpret_cast<std::uintptr_t>(scratch)};
    const std::size_t sizes[] = {blocks["weight_data"].size(), scratch_bytes, 0};
    ethosu_driver* driver = ethosu_reserve_driver();
    const int status =
        ethosu_invoke_v3(driver, blocks["cmd_data"].data(), blocks["cmd_data"].size(), bases, sizes, 3, nullptr);
    ethosu_release_driver(driver);
    copy_ports("outputs");
    return status == 0 ? et::Error::Ok : et::Error::Internal;
  }
};

SimulatedEthosU backend;
const et::Error registered = et::register_backend({"EthosUBackend", &backend});

}  // namespace
