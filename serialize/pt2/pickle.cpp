#include "serialize/pt2/pickle.hpp"

#include <unordered_map>

#include "serialize/little_endian.hpp"

namespace rewrite::pt2 {
namespace {

using Object = Pickle::Object;
using Kind = Object::Kind;

enum class Opcode : std::uint8_t {
  Mark = '(',
  EmptyTuple = ')',
  Stop = '.',
  Float = 'G',
  Int32 = 'J',
  Uint8 = 'K',
  Uint16 = 'M',
  None = 'N',
  PersistentId = 'Q',
  Reduce = 'R',
  String = 'X',
  EmptyList = ']',
  Append = 'a',
  Build = 'b',
  Global = 'c',
  Appends = 'e',
  Get = 'h',
  LongGet = 'j',
  Put = 'q',
  LongPut = 'r',
  SetItem = 's',
  Tuple = 't',
  SetItems = 'u',
  EmptyDict = '}',
  Protocol = 0x80,
  NewObject = 0x81,
  Tuple1 = 0x85,
  Tuple2 = 0x86,
  Tuple3 = 0x87,
  True = 0x88,
  False = 0x89,
  Long = 0x8A,
};

Error damaged() { return error("the pickle is damaged"); }

class Unpickler {
 public:
  explicit Unpickler(std::string_view bytes) : fields_(bytes, "the pickle") {}

  Pickle run() && {
    for (auto opcode = fields_.read<Opcode>(); opcode != Opcode::Stop; opcode = fields_.read<Opcode>()) {
      step(opcode);
      if (objects_.size() + stack_.size() + marks_.size() + memo_.size() > kMaxPickledObjects) {
        throw error("the pickle is past the limit of {} objects", kMaxPickledObjects);
      }
    }
    const std::size_t root = top();
    return {std::move(objects_), root};
  }

 private:
  void step(Opcode opcode) {
    switch (opcode) {
      case Opcode::Protocol: fields_.take(1); break;
      case Opcode::Mark: marks_.push_back(stack_.size()); break;
      case Opcode::None: push({}); break;
      case Opcode::Float:
        fields_.take(sizeof(double));
        push({});
        break;
      case Opcode::True: push({Kind::Int, 1}); break;
      case Opcode::False: push({Kind::Int, 0}); break;
      case Opcode::Uint8: push({Kind::Int, fields_.read<std::uint8_t>()}); break;
      case Opcode::Uint16: push({Kind::Int, fields_.read<std::uint16_t>()}); break;
      case Opcode::Int32: push({Kind::Int, fields_.read<std::int32_t>()}); break;
      case Opcode::Long: push(read_long()); break;
      case Opcode::String: push({.kind = Kind::String, .text = fields_.take(fields_.read<std::uint32_t>())}); break;
      case Opcode::Global: push(read_global()); break;
      case Opcode::EmptyTuple:
      case Opcode::EmptyList: push({Kind::Sequence}); break;
      case Opcode::EmptyDict: push({Kind::Dict}); break;
      case Opcode::Tuple1: push({.kind = Kind::Sequence, .items = pop(1)}); break;
      case Opcode::Tuple2: push({.kind = Kind::Sequence, .items = pop(2)}); break;
      case Opcode::Tuple3: push({.kind = Kind::Sequence, .items = pop(3)}); break;
      case Opcode::Tuple: push({.kind = Kind::Sequence, .items = pop_to_mark()}); break;
      case Opcode::Append: extend(Kind::Sequence, pop(1)); break;
      case Opcode::Appends: extend(Kind::Sequence, pop_to_mark()); break;
      case Opcode::SetItem: extend(Kind::Dict, pop(2)); break;
      case Opcode::SetItems: extend(Kind::Dict, pop_to_mark()); break;
      case Opcode::Put: memo_[fields_.read<std::uint8_t>()] = top(); break;
      case Opcode::LongPut: memo_[fields_.read<std::uint32_t>()] = top(); break;
      case Opcode::Get: recall(fields_.read<std::uint8_t>()); break;
      case Opcode::LongGet: recall(fields_.read<std::uint32_t>()); break;
      case Opcode::PersistentId: push({.kind = Kind::PersistentId, .items = pop(1)}); break;
      case Opcode::Reduce:
      case Opcode::NewObject: push(record_call()); break;
      case Opcode::Build: pop(1); break;  // attributes, such as those of a state dict
      default: throw error("the pickle has the unsupported opcode {:#04x}", static_cast<int>(opcode));
    }
  }

  void push(Object object) {
    stack_.push_back(objects_.size());
    objects_.push_back(std::move(object));
  }

  [[nodiscard]] std::size_t top() const {
    if (stack_.empty()) throw damaged();
    return stack_.back();
  }

  std::vector<std::size_t> pop(std::size_t count) {
    if (count > stack_.size()) throw damaged();
    std::vector<std::size_t> popped(stack_.end() - static_cast<std::ptrdiff_t>(count), stack_.end());
    stack_.resize(stack_.size() - count);
    return popped;
  }

  std::vector<std::size_t> pop_to_mark() {
    if (marks_.empty() || marks_.back() > stack_.size()) throw damaged();
    const std::size_t count = stack_.size() - marks_.back();
    marks_.pop_back();
    return pop(count);
  }

  void extend(Kind kind, const std::vector<std::size_t>& items) {
    Object& container = objects_[top()];
    if (container.kind == Kind::Call) return;  // a class of the user's, which is refused if it is ever needed
    if (container.kind != kind || (kind == Kind::Dict && items.size() % 2 != 0)) throw damaged();
    container.items.insert(container.items.end(), items.begin(), items.end());
  }

  void recall(std::uint32_t key) {
    const auto found = memo_.find(key);
    if (found == memo_.end()) throw damaged();
    stack_.push_back(found->second);
  }

  Object read_long() {
    const std::string_view bytes = fields_.take(fields_.read<std::uint8_t>());
    if (bytes.size() > sizeof(std::int64_t)) return {};
    std::int64_t number = !bytes.empty() && (bytes.back() & 0x80) != 0 ? -1 : 0;
    bytes.copy(reinterpret_cast<char*>(&number), bytes.size());
    return {Kind::Int, number};
  }

  Object read_global() {
    const std::string_view name = fields_.take(fields_.rest().find('\n', fields_.rest().find('\n') + 1));
    fields_.take(1);
    return {.kind = Kind::Global, .text = name};
  }

  Object record_call() {
    const std::vector<std::size_t> parts = pop(2);
    const Object& callee = objects_[parts[0]];
    const Object& arguments = objects_[parts[1]];
    if (callee.kind != Kind::Global || arguments.kind != Kind::Sequence) throw damaged();
    if (callee.text == "collections\nOrderedDict" && arguments.items.empty()) return {Kind::Dict};
    return {.kind = Kind::Call, .text = callee.text, .items = {parts[1]}};
  }

  FieldReader fields_;
  std::vector<Object> objects_;
  std::vector<std::size_t> stack_;
  std::vector<std::size_t> marks_;
  std::unordered_map<std::uint32_t, std::size_t> memo_;
};

}  // namespace

Pickle read_pickle(std::string_view bytes) { return Unpickler(bytes).run(); }

}  // namespace rewrite::pt2
