#include <bit>

#include "ir/regions.hpp"
#include "rwb_generated.h"
#include "serialize/alignment.hpp"
#include "serialize/little_endian.hpp"
#include "serialize/rwb/layout.hpp"
#include "serialize/rwb/rwb.hpp"

namespace rewrite {
namespace {

/// After the size and the root's offset.
constexpr std::size_t kIdentifierOffset = 8;
/// Above the nesting that the text form allows for lists.
constexpr flatbuffers::uoffset_t kMaxTableDepth = 256;

Error damaged(std::string_view how) { return error("the file is damaged: {}", how); }

template <typename T>
const T& at(const std::vector<T>& items, std::uint64_t index) {
  if (index >= items.size()) throw damaged("an index is out of range");
  return items[index];
}

DType dtype_named(std::string_view name) {
  if (const std::optional<DType> dtype = parse_dtype(name)) return *dtype;
  throw error("there is no dtype `{}`", name);
}

/// The FlatBuffer at the start of the file, aligned as its fields need.
Bytes structure_of(const Bytes& file) {
  FieldReader fields(file.text(), "the file");
  const std::size_t size = sizeof(std::uint32_t) + fields.take(fields.read<std::uint32_t>()).size();
  if (size >= FLATBUFFERS_MAX_BUFFER_SIZE) throw damaged("its graph is too large");
  return aligned_buffer(file.slice(0, size));
}

template <typename Root>
const Root& verified(const Bytes& structure) {
  // A table takes at least 8 bytes with its offset, so a count above this means that tables are visited repeatedly.
  const auto most_tables = static_cast<flatbuffers::uoffset_t>(structure.size() / 8);
  flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(structure.data()), structure.size(),
                                 kMaxTableDepth, most_tables);
  if (!verifier.VerifySizePrefixedBuffer<Root>(nullptr)) throw damaged("it is no valid FlatBuffer");
  return *flatbuffers::GetSizePrefixedRoot<Root>(structure.data());
}

class RwbReader {
 public:
  RwbReader(const Bytes& file, std::size_t structure_size, OpTable& ops)
      : file_(file), data_start_(rwb::aligned(structure_size)), unspent_(structure_size), ops_(ops) {}

  Program read(const rwb::Program& stored) && {
    Program program;
    for (const rwb::Type* type : *stored.types()) {
      const auto& shape = with_aligned_items(type->shape());
      types_.emplace_back(dtype_named(text(type->dtype())), Shape(shape.begin(), shape.end()));
    }
    read_tensors(stored);
    for (const rwb::Origin* origin : *stored.origins()) {
      origins_.push_back(program.main.add_origin(
          {text(origin->op()), text(origin->name()), text(origin->module_path()), text(origin->line())}));
    }
    read_graph(*stored.main(), program.main);
    for (const rwb::Delegate* delegate : *stored.delegates()) {
      program.delegates.push_back(read_delegate(*delegate, program.main));
    }
    return program;
  }

 private:
  /// Many tables may point to one string or vector, so what is copied out of them is counted.
  void spend(std::size_t bytes) {
    if (bytes > unspent_) throw damaged("its parts overlap");
    unspent_ -= bytes;
  }

  std::string text(const flatbuffers::String* stored) {
    if (stored == nullptr) return {};
    if (stored->size() > rwb::kLongestSharedString) spend(stored->size());
    return stored->str();
  }

  void read_tensors(const rwb::Program& stored) {
    if (data_start_ > file_.size()) throw error("the file is cut short");
    const Bytes data = file_.slice(data_start_, file_.size() - data_start_);
    std::uint64_t end = 0;
    for (const rwb::Tensor* tensor : with_aligned_items(stored.tensors())) {
      if (tensor->offset() < end) throw damaged("its tensors overlap");
      const Type type = at(types_, tensor->type());
      FieldReader fields(data.text(), "the file");
      fields.take(tensor->offset());
      tensors_.emplace_back(type, data.slice(tensor->offset(), fields.take(type.bytes()).size()));
      end = tensor->offset() + type.bytes();
    }
  }

  Attr read_argument(const rwb::Argument& argument, const Graph& graph) {
    switch (argument.kind()) {
      case rwb::Kind::None: return {};
      case rwb::Kind::Bool: return argument.number() != 0;
      case rwb::Kind::Int: return argument.number();
      case rwb::Kind::Float: return std::bit_cast<double>(argument.number());
      case rwb::Kind::DType: return dtype_named(text(argument.text()));
      case rwb::Kind::String: return Symbol(text(argument.text()));
      case rwb::Kind::Value: return at(values_, argument.number());
      case rwb::Kind::Region: return read_region(argument.region(), graph);
      case rwb::Kind::List: break;
    }
    if (argument.kind() != rwb::Kind::List || argument.items() == nullptr) throw damaged("an argument has no kind");
    std::vector<Attr> items;
    items.reserve(argument.items()->size());
    for (const rwb::Argument* item : *argument.items()) items.push_back(read_argument(*item, graph));
    return items;
  }

  /// The verifier has limited the depth.
  Attr read_region(const rwb::Graph* stored, const Graph& outer) {
    if (stored == nullptr) throw damaged("a region has no graph");
    std::vector<ValueId> outer_values = std::exchange(values_, {});
    Graph region = Graph::related_to(outer);
    read_graph(*stored, region);
    values_ = std::move(outer_values);
    return as_region(std::move(region));
  }

  const OpDef& find_op(const std::string& name) {
    if (name == "input" || name == "output" || name == "const") throw damaged("a node has a reserved op");
    if (const OpDef* op = ops_.find_with_in_place(name)) return *op;
    throw error("there is no op `{}`", name).with_help("pass the pattern file that declares it with --rules");
  }

  void read_node(const rwb::Node& node, Graph& graph) {
    graph.set_provenance(node.origin() ? at(origins_, *node.origin()) : OriginId(), Symbol(text(node.rule())));
    if (node.constant()) {
      values_.push_back(graph.add_constant(at(tensors_, *node.constant())));
      return;
    }
    const OpDef& op = find_op(text(node.op()));
    ArgumentBinder binder(op.name, op.params);
    std::vector<Attr> arguments(op.params.size());
    for (const rwb::Argument* argument : *node.arguments()) {
      const std::size_t param = binder.next(text(argument->name()));
      arguments[param] = read_argument(*argument, graph);
    }
    for (std::size_t i = 0; i < arguments.size(); ++i) {
      if (!binder.is_given(i)) arguments[i] = *op.params[i].default_value;
    }
    spend(node.results()->size());
    std::vector<Type> types;
    for (const std::uint32_t type : *node.results()) types.push_back(at(types_, type));
    for (const ValueId result : graph.results(graph.add(op, std::move(arguments), types))) values_.push_back(result);
  }

  void read_graph(const rwb::Graph& stored, Graph& graph) {
    values_.clear();
    for (const rwb::Input* input : *stored.inputs()) {
      const Type type = at(types_, input->type());
      Tensor state = input->state() ? at(tensors_, *input->state()) : Tensor();
      if (state && state.type() != type) throw damaged("an input's state has another type");
      values_.push_back(graph.add_input(text(input->name()), type, std::move(state)));
    }
    for (const rwb::Node* node : *stored.nodes()) read_node(*node, graph);
    graph.set_provenance({});
    for (const rwb::Output* output : *stored.outputs())
      graph.add_output(at(values_, output->value()), output->updates());
  }

  Delegate read_delegate(const rwb::Delegate& stored, const Graph& main) {
    Delegate delegate{text(stored.backend()), Graph::related_to(main)};
    read_graph(*stored.graph(), delegate.graph);
    if (stored.payload()) delegate.payload = at(tensors_, *stored.payload()).bytes();
    for (const rwb::CompileSpec* spec : *stored.compile_specs()) {
      delegate.compile_specs.push_back({text(spec->key()), text(spec->value())});
    }
    return delegate;
  }

  const Bytes& file_;
  std::uint64_t data_start_;
  std::size_t unspent_;
  OpTable& ops_;
  std::vector<Type> types_;
  std::vector<Tensor> tensors_;
  std::vector<OriginId> origins_;
  std::vector<ValueId> values_;  ///< of the graph being read
};

}  // namespace

bool is_rwb(const Bytes& file) {
  return file.size() > kIdentifierOffset && file.text().substr(kIdentifierOffset).starts_with(rwb::ProgramIdentifier());
}

Program read_rwb(const Bytes& file, const std::string& file_name, OpTable& ops) try {
  if (!is_rwb(file)) throw error("this is not an .rwb file");
  const Bytes structure = structure_of(file);
  const std::uint32_t version = verified<rwb::Versioned>(structure).version();
  if (version == 0) throw damaged("it has no version");
  if (version > kRwbVersion) {
    throw error("this is .rwb format version {}, but this release reads only up to version {}", version, kRwbVersion)
        .with_help("use a newer release of rewrite");
  }
  Program program = RwbReader(file, structure.size(), ops).read(verified<rwb::Program>(structure));
  verify(program);
  return program;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

}  // namespace rewrite
