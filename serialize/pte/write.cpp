#include <cstring>

#include "ir/support/checked.hpp"
#include "serialize/pte/format.hpp"
#include "serialize/pte/method_writer.hpp"

namespace rewrite::pte {
namespace {

using flatbuffers::Offset;

Offset<schema::Method> write_constant_method(flatbuffers::FlatBufferBuilder& builder, const ConstantMethod& constant) {
  ValueWriter values(builder);
  const std::vector<ValueIndex> inputs;
  const std::vector<ValueIndex> outputs{values.add_scalar(constant.value)};
  const std::vector<Offset<schema::Step>> steps;
  const std::vector sequences{schema::CreateSequenceDirect(builder, &inputs, &outputs, &steps)};
  const std::vector<Offset<schema::KernelName>> kernels;
  const std::vector<Offset<schema::Backend>> delegates;
  const std::vector<std::int64_t> arenas{0};
  const auto nesting = schema::CreateNestingDirect(builder, "", "$");
  return schema::CreateMethodDirect(builder, constant.name.c_str(), nesting, &values.values(), &inputs, &outputs,
                                    &sequences, &kernels, &delegates, &arenas);
}

Offset<schema::Backend> write_backend(flatbuffers::FlatBufferBuilder& builder, const Delegate& delegate,
                                      std::uint32_t segment) {
  std::vector<Offset<schema::Option>> options;
  for (const CompileSpec& spec : delegate.compile_specs) {
    const std::vector<std::uint8_t> value(spec.value.begin(), spec.value.end());
    options.push_back(schema::CreateOptionDirect(builder, spec.key.c_str(), &value));
  }
  const auto payload = schema::CreatePayloadPlace(builder, true, segment);
  return schema::CreateBackendDirect(builder, delegate.backend.c_str(), payload, &options);
}

/// The FlatBuffer with the extended header spliced in. All offsets in it are relative, except that of the root.
Bytes with_header(const flatbuffers::FlatBufferBuilder& builder, std::uint64_t segments_bytes) {
  ExtendedHeader header{.flatbuffer_bytes = builder.GetSize() + sizeof(ExtendedHeader)};
  header.segments_start = aligned(header.flatbuffer_bytes, kSegmentAlignment);
  header.segments_bytes = segments_bytes;
  std::string bytes(reinterpret_cast<const char*>(builder.GetBufferPointer()), builder.GetSize());
  bytes.insert(ExtendedHeader::kOffset, reinterpret_cast<const char*>(&header), sizeof(header));
  const std::uint32_t root = flatbuffers::ReadScalar<std::uint32_t>(builder.GetBufferPointer()) + header.length;
  std::memcpy(bytes.data(), &root, sizeof(root));
  return Bytes(std::move(bytes));
}

WrittenPte write_program(std::span<const PteMethod> methods, std::span<const HostKernel> kernels,
                         const std::vector<ConstantMethod>& constant_methods) {
  flatbuffers::FlatBufferBuilder builder;
  SharedByMethods shared;
  std::vector<MethodWriter> writers;
  writers.reserve(methods.size());
  // Never 0, so that even an empty tensor has an address.
  std::int64_t arena_bytes = kTensorAlignment;
  for (const PteMethod& method : methods) {
    writers.emplace_back(builder, method.program.main, method.plan, kernels, shared);
    arena_bytes = std::max(arena_bytes, method.plan.arena_bytes);
  }

  Parts data;
  std::vector<Offset<schema::Segment>> segments;
  const auto add_segment = [&](const auto& contents) {
    segments.push_back(schema::CreateSegment(builder, data.append(contents, kSegmentAlignment), contents.size()));
    return static_cast<std::uint32_t>(segments.size() - 1);
  };
  // State is loaded from among the constants, where the method that resets it finds the same bytes.
  const auto constants =
      schema::CreateTensorDirectoryDirect(builder, add_segment(shared.tensors.data()), &shared.tensors.offsets());
  const std::vector state(shared.initialized.empty() ? 0 : 1, constants);

  std::unordered_map<Bytes, std::uint32_t, Fingerprint> payload_segments;
  std::vector<Offset<schema::Method>> written;
  for (std::size_t i = 0; i < methods.size(); ++i) {
    std::vector<Offset<schema::Backend>> delegates;
    for (const Delegate& delegate : methods[i].program.delegates) {
      const auto [entry, is_new] = payload_segments.try_emplace(delegate.payload);
      if (is_new) entry->second = add_segment(delegate.payload);
      delegates.push_back(write_backend(builder, delegate, entry->second));
    }
    written.push_back(writers[i].finish(methods[i].name, delegates, arena_bytes));
  }
  for (const ConstantMethod& each : constant_methods) written.push_back(write_constant_method(builder, each));
  const std::vector<Offset<schema::Blob>> nothing_inline;
  schema::FinishFileBuffer(builder, schema::CreateFileDirect(builder, 0, &written, &nothing_inline, &nothing_inline,
                                                             &segments, constants, &state));
  Parts file;
  file.append(with_header(builder, data.size()), 1);
  file.append(data, kSegmentAlignment);
  WrittenPte result{file.parts(), arena_bytes};
  for (const MethodWriter& writer : writers) result.kernels.push_back(writer.kernel_names());
  return result;
}

}  // namespace
}  // namespace rewrite::pte

namespace rewrite {

WrittenPte write_pte(std::span<const PteMethod> methods, std::span<const HostKernel> kernels,
                     const std::vector<ConstantMethod>& constants) {
  return pte::write_program(methods, kernels, constants);
}

WrittenPte write_pte(const Program& program, const MemoryPlan& plan, std::span<const HostKernel> kernels) {
  const PteMethod forward{std::string(kForward), program, plan};
  return write_pte({&forward, 1}, kernels);
}

}  // namespace rewrite
