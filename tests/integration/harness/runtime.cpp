// A C interface to ExecuTorch's own runtime, for runtime.py. Delegate calls, which need hardware, go to a callback.
#include <cstddef>
#include <vector>

#include <executorch/extension/module/module.h>
#include <executorch/extension/tensor/tensor.h>
#include <executorch/runtime/backend/interface.h>

namespace {

namespace et = executorch::runtime;
using executorch::extension::Module;

struct Buffer {
  const void* data;
  std::size_t size;
};

/// Returns whether it succeeded.
using OnDelegate = bool (*)(int index, Buffer payload, const Buffer* arguments, int count);
using OnOutput = void (*)(Buffer);

Buffer buffer_of(const et::EValue& value) {
  if (!value.isTensor()) return {nullptr, 0};
  return {value.toTensor().const_data_ptr(), value.toTensor().nbytes()};
}

struct CallbackBackend final : et::BackendInterface {
  struct Delegate {
    int index;
    et::FreeableBuffer* payload;
  };

  [[nodiscard]] bool is_available() const override { return true; }

  et::Result<et::DelegateHandle*> init(et::BackendInitContext&, et::FreeableBuffer* payload,
                                       et::ArrayRef<et::CompileSpec>) const override {
    return new Delegate{next_index++, payload};
  }

  et::Error execute(et::BackendExecutionContext&, et::DelegateHandle* handle,
                    et::Span<et::EValue*> arguments) const override {
    const auto& [index, payload] = *static_cast<Delegate*>(handle);
    std::vector<Buffer> buffers;
    for (const et::EValue* argument : arguments) buffers.push_back(buffer_of(*argument));
    const bool done =
        on_delegate(index, {payload->data(), payload->size()}, buffers.data(), static_cast<int>(buffers.size()));
    return done ? et::Error::Ok : et::Error::Internal;
  }

  void destroy(et::DelegateHandle* handle) const override { delete static_cast<Delegate*>(handle); }

  mutable int next_index = 0;        ///< within the method being loaded
  OnDelegate on_delegate = nullptr;  ///< for the call in progress
};

CallbackBackend backend;

}  // namespace

extern "C" {

et::Error pte_register_backend(const char* id) { return et::register_backend({id, &backend}); }

/// `*module` needs `pte_close` even if this fails.
et::Error pte_open(const char* path, Module** module) {
  *module = new Module(path, Module::LoadMode::File, nullptr, nullptr, nullptr, /*share_memory_arenas=*/true);
  return (*module)->load(et::Program::Verification::InternalConsistency);
}

et::Error pte_load(Module* module, const char* name) {
  backend.next_index = 0;
  return module->load_method(name);
}

void pte_close(Module* module) { delete module; }

/// `inputs` holds only the tensors, each in the program's own dim order.
et::Error pte_call(Module* module, const char* name, void* const* inputs, OnDelegate on_delegate, OnOutput on_output) {
  auto method = module->method(name);
  if (!method.ok()) return method.error();
  const et::MethodMeta meta = (*method)->method_meta();
  std::vector<executorch::extension::TensorPtr> tensors;
  std::vector<et::EValue> values;
  for (std::size_t i = 0; i < meta.num_inputs(); ++i) {
    if (*meta.input_tag(i) != et::Tag::Tensor) {
      values.push_back((*method)->get_input(i));  // a scalar input is fixed at export
      continue;
    }
    const et::TensorInfo info = *meta.input_tensor_meta(i);
    tensors.push_back(executorch::extension::make_tensor_ptr({info.sizes().begin(), info.sizes().end()}, *inputs++,
                                                             {info.dim_order().begin(), info.dim_order().end()}, {},
                                                             info.scalar_type()));
    values.emplace_back(*tensors.back());
  }

  backend.on_delegate = on_delegate;
  auto outputs = module->execute(name, values);
  if (!outputs.ok()) return outputs.error();
  for (const et::EValue& output : *outputs) {
    if (output.isTensor()) on_output(buffer_of(output));
  }
  return et::Error::Ok;
}

}  // extern "C"
