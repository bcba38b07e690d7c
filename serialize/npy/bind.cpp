#include "serialize/npy/bind.hpp"

#include <algorithm>
#include <cmath>
#include <type_traits>
#include <unordered_map>

#include <range/v3/view/enumerate.hpp>
#include <range/v3/view/zip.hpp>

#include "ir/eval/tensor_ops.hpp"
#include "ir/support/checked.hpp"
#include "ir/support/diagnostic.hpp"
#include "ir/support/words.hpp"

namespace rewrite {
namespace {

std::string describe_inputs(const Graph& graph) {
  std::vector<std::string> passed;
  for (const Input& input : graph.inputs()) {
    if (!input.state) passed.push_back(input.name + ": " + to_string(graph.type(input.value)));
  }
  return fmt::format("the model takes ({})", joined(passed));
}

/// An array for each input; that of an input with state is empty.
std::vector<NpyArray> in_input_order(const Graph& graph, std::vector<NpyArray> arrays) {
  const std::vector<Input>& inputs = graph.inputs();
  std::unordered_map<std::string, std::size_t> positions;
  std::size_t passed = 0;
  for (const auto& [i, input] : ranges::views::enumerate(inputs)) {
    if (input.state) continue;
    positions.emplace(fmt::format("arr_{}", passed++), i);
    positions[input.name] = i;
  }
  if (arrays.size() != passed) {
    throw error("the model has {}, but the file holds {}", counted(passed, "input"), counted(arrays.size(), "array"))
        .with_note(describe_inputs(graph));
  }
  std::vector<NpyArray> ordered(inputs.size());
  for (NpyArray& array : arrays) {
    const auto found = positions.find(array.name);
    if (found == positions.end()) {
      throw error("the array `{}` names no input of the model", array.name)
          .with_note(describe_inputs(graph))
          .with_help("name the arrays after the inputs, or pass them to numpy.savez in order, without names");
    }
    NpyArray& slot = ordered[found->second];
    if (!slot.descr.empty()) {
      throw error("`{}` and `{}` are both for the input `{}`", slot.name, array.name, inputs[found->second].name);
    }
    slot = std::move(array);
  }
  return ordered;
}

std::optional<NpyArray> take_labels(std::vector<NpyArray>& arrays, const Graph& graph) {
  const auto found = std::ranges::find(arrays, "labels", &NpyArray::name);
  if (found == arrays.end() || std::ranges::count(graph.inputs(), "labels", &Input::name) > 0) return std::nullopt;
  NpyArray labels = std::move(*found);
  arrays.erase(found);
  return labels;
}

/// The array, with a dtype that `converted` can turn into the input's.
NpyArray with_usable_dtype(NpyArray array, const Input& input, DType wanted) {
  if (wanted == DType::BF16 && array.descr.ends_with("u2")) array.descr[1] = 'V';
  const DType given = tensor_dtype(array);
  if (given == wanted || (is_float(given) && is_float(wanted)) || (is_integer(given) && is_integer(wanted)))
    return array;
  const bool may_be_codes = is_float(given) && is_integer(wanted) && bit_width(wanted) <= 16;
  throw error("`{}` holds {} (NumPy's `{}`), but the input `{}` takes {}", array.name, to_string(given), array.descr,
              input.name, to_string(wanted))
      .with_help(may_be_codes ? "if that input is quantized, give round(x / scale) + zero point, with the figures that "
                                "`compile` printed"
                              : "");
}

Tensor converted(const Tensor& given, Type type, std::string_view name) {
  if (given.type() == type) return given;
  const DType dtype = type.dtype();
  if (given.dtype() == dtype || is_float(dtype)) return cast(given, dtype).reshaped(type.shape());
  Tensor tensor = Tensor::allocate(type);
  for (std::int64_t i = 0; i < given.size(); ++i) {
    const Attr element = given.at(i);
    if (element.is_int() && (element.integer() < lowest_integer(dtype) || element.integer() > highest_integer(dtype))) {
      throw error("`{}` holds {}, which doesn't fit in the input's {}", name, element.integer(), to_string(dtype));
    }
    tensor.set(i, element);
  }
  return tensor;
}

/// Whether the array's last axes are those of the input, with its channels moved to the end.
bool has_channels_last(const Shape& given, const Shape& wanted) {
  if (wanted.size() < 3 || given.size() + 1 < wanted.size()) return false;
  Shape moved(wanted.begin() + 1, wanted.end());
  std::ranges::rotate(moved, moved.begin() + 1);
  return std::ranges::equal(std::span(given).last(moved.size()), moved) &&
         !std::ranges::equal(std::span(wanted).subspan(1), moved);
}

Error wrong_shape(const NpyArray& array, const Input& input, Type type) {
  const Error failure = error("`{}` has the shape {}, but the input `{}` takes {}", array.name, to_string(array.shape),
                              input.name, to_string(type.shape()));
  if (!has_channels_last(array.shape, type.shape()))
    return failure.with_help("for several samples, join arrays of that shape with numpy.stack");
  return failure.with_note("the data has its channels last (NHWC), and the model takes them first (NCHW)")
      .with_help(fmt::format("save numpy.moveaxis(data, -1, -{}); do so even with --io-layout nhwc", type.rank() - 1));
}

/// How many items along the array's first axis make one sample; 0 if all of it does.
std::int64_t items_per_sample(const NpyArray& array, const Input& input, Type type) {
  if (array.shape == type.shape()) return 0;
  if (array.shape.empty()) throw wrong_shape(array, input, type);
  const Shape item(array.shape.begin() + 1, array.shape.end());
  if (item == type.shape()) return 1;
  if (type.rank() > 0 && type.dim(0) > 0 && (array.shape.front() >= type.dim(0) || type.dim(0) == 1)) {
    Shape single = type.shape();
    single.front() = 1;
    if (item == single || std::ranges::equal(item, std::span(single).subspan(1))) return type.dim(0);
  }
  throw wrong_shape(array, input, type);
}

/// `count` items from that position on, as one flat tensor. Past the last, it starts again.
Tensor items_from(std::int64_t first, std::int64_t count, std::int64_t total, const auto& item_at) {
  std::vector<Tensor> items;
  for (std::int64_t i = first; i < first + count; ++i) {
    const Tensor item = item_at(i % total);
    items.push_back(item.reshaped({item.size()}));
  }
  return count == 1 ? items.front() : concat(items, 0);
}

bool holds_nan(const Tensor& tensor) {
  return visit_storage(tensor.dtype(), [&]<typename T>(T) {
    if constexpr (std::is_integral_v<T>) {
      return false;
    } else {
      const std::span<const T> elements = tensor.data<T>();
      return std::ranges::any_of(elements, [](T x) { return std::isnan(static_cast<float>(x)); });
    }
  });
}

}  // namespace

std::vector<Tensor> bind_inputs(const Graph& graph, const Bytes& file, const std::string& file_name) try {
  const std::vector<NpyArray> arrays = in_input_order(graph, read_raw_arrays(file, file_name));
  std::vector<Tensor> tensors;
  for (const Input& input : graph.inputs()) {
    if (input.state) {
      tensors.push_back(input.state);
      continue;
    }
    const Type type = graph.type(input.value);
    const NpyArray array = with_usable_dtype(arrays[tensors.size()], input, type.dtype());
    const bool has_samples =
        !array.shape.empty() && std::ranges::equal(std::span(array.shape).subspan(1), type.shape());
    if (array.shape != type.shape() && !has_samples) throw wrong_shape(array, input, type);
    tensors.push_back(converted(to_tensor(array), type.with_shape(array.shape), array.name));
  }
  return tensors;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

std::vector<Shape> shapes_of_arrays(const Graph& graph, const Bytes& file, const std::string& file_name) try {
  std::vector<NpyArray> arrays = read_raw_arrays(file, file_name);
  (void)take_labels(arrays, graph);
  std::vector<Shape> shapes;
  for (const NpyArray& array : in_input_order(graph, std::move(arrays))) shapes.push_back(array.shape);
  return shapes;
} catch (const Error& failure) {
  throw failure.in(file_name);
}

SampleFile::SampleFile(const Graph& graph, const Bytes& file, const std::string& file_name) try {
  std::vector<NpyArray> arrays = read_raw_arrays(file, file_name);
  const std::optional<NpyArray> labels = take_labels(arrays, graph);
  arrays = in_input_order(graph, std::move(arrays));
  const NpyArray* previous = nullptr;
  bool has_data = false;
  for (const Input& input : graph.inputs()) {
    const NpyArray& array = arrays[sources_.size()];
    Source& source = sources_.emplace_back(Source{graph.type(input.value), input.state, {}});
    if (input.state) continue;
    source.array = with_usable_dtype(array, input, source.type.dtype());
    source.items = items_per_sample(array, input, source.type);
    const std::int64_t count = source.items == 0 ? 1 : ceil_div(array.shape.front(), source.items);
    if (count == 0) throw error("`{}` holds no samples", array.name);
    if (previous != nullptr && count != size_) {
      throw error("`{}` holds {}, but `{}` holds {}", previous->name, counted(size_, "sample"), array.name, count);
    }
    size_ = count;
    previous = &array;
    has_data = has_data || !array.data.empty();
  }
  // Samples without elements are all alike, and a tiny file can claim any number of them.
  if (!has_data) size_ = 1;
  if (labels) read_labels(*labels);
  check_values();
} catch (const Error& failure) {
  throw failure.in(file_name);
}

void SampleFile::read_labels(const NpyArray& array) {
  if (!is_integer(tensor_dtype(array)))
    throw error("`labels` holds {}, but classes are integers", to_string(tensor_dtype(array)));
  const Tensor given = cast(to_tensor(array), DType::I64);
  const auto data = std::ranges::find_if(sources_, [](const Source& each) { return !each.state; });
  const bool is_one = data == sources_.end() || data->items == 0;
  const std::int64_t total = is_one ? 1 : data->array.shape.front();
  if (given.size() == 0 || given.size() % total != 0)
    throw error("there are {}, but `labels` holds {}", counted(total, "sample"), given.size());
  const Tensor rows = given.reshaped({total, given.size() / total});
  const Tensor all = items_from(0, size_ * (is_one ? 1 : data->items), total,
                                [&](std::int64_t i) { return slice(rows, 0, i, i + 1); });
  labels_ = all.reshaped({size_, all.size() / size_});
}

Tensor SampleFile::labels(std::int64_t index) const { return slice(labels_, 0, index, index + 1); }

void SampleFile::check_values() const {
  for (std::int64_t index = 0; index < size_; ++index) {
    const std::vector<Tensor> sample = (*this)[index];
    for (const auto& [source, tensor] : ranges::views::zip(sources_, sample)) {
      if (source.state || !holds_nan(tensor)) continue;
      throw error("`{}` holds NaN in sample {}", source.array.name, index)
          .with_help("calibrate with data like that which the model will see");
    }
  }
}

std::vector<Tensor> SampleFile::operator[](std::int64_t index) const {
  std::vector<Tensor> tensors;
  tensors.reserve(sources_.size());
  for (const Source& source : sources_) {
    if (source.state) {
      tensors.push_back(source.state);
      continue;
    }
    const NpyArray& array = source.array;
    const Tensor given = source.items == 0 ? to_tensor(array)
                                           : items_from(index * source.items, source.items, array.shape.front(),
                                                        [&](std::int64_t i) { return to_tensor(array, i); });
    tensors.push_back(converted(given, source.type, array.name));
  }
  return tensors;
}

}  // namespace rewrite
