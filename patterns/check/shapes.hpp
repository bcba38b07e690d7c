// Changes to the shapes in a sketch. Each is made in all places that are likely to have to agree.
#pragma once

#include "patterns/check/attributes.hpp"

namespace rewrite::check {

/// Replaces one size by another wherever it occurs.
void replace_size(Sketch& sketch, AttributeSource& source, Random& random);
/// Resizes one axis of one leaf, or of all leaves of its rank.
void resize_axis(Sketch& sketch, AttributeSource& source, Random& random);
/// Gives the leaves of one rank an axis more or less, and the attributes that go by axis an entry more or less.
void change_rank(Sketch& sketch, AttributeSource& source, Random& random);
/// Changes how one leaf broadcasts against the others.
void change_broadcast(Sketch& sketch, AttributeSource& source, Random& random);
/// Chooses new channels and groups for a convolution.
void regroup(Sketch& sketch, AttributeSource& source, Random& random);

/// Gives every source, and every attribute that is a size, `size` in place of `old`.
void replace_size_by(Sketch& sketch, std::int64_t old, std::int64_t size);
/// A step whose shape is free: a leaf, or an op such as `fill` that is told its shape.
[[nodiscard]] bool is_source(Step& step);
/// Does nothing to a null source, or to one without this axis.
void set_size(Step* source, std::size_t axis, std::int64_t size);

/// If some op reads the leaf as indices, the length of the axis that they point into.
[[nodiscard]] std::optional<std::int64_t> length_indexed_by(Sketch& sketch, const Step& leaf);
/// The leaf that a tensor comes from, by way of first operands. Null if there is none, as behind a `fill`.
[[nodiscard]] Step* leaf_behind(Sketch& sketch, const Attr& tensor);

}  // namespace rewrite::check
