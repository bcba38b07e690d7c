// The calls that random graphs are made of. To fuzz another op, add a line.
//
// A form is a call in the text format, with blanks. One that turns out not to fit its operand is drawn again.
//   <x>                       the operand             <same>, <other>   a value of its type; one that broadcasts with
//   it <mask>                    bools that broadcast    <indices>         positions along <axis> <axis>, <axes>,
//   <order>   of the operand          <shape>           another shape with as many elements <c>, <last>, <d> the size
//   of its axis 1 and its last axis; how many axes follow those of batch and channels <g>, <c/g>, <out>         a
//   number of groups, the channels in each, and a multiple of the groups <1..4>, <a|b>             a number; a choice
//   <data>            random contents for a constant <d 1..4>, <r 1..4>        a number for each of those <d> axes, or
//   for every axis
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

namespace rewrite::testing {

enum class Elements : std::uint8_t { Floats, Integers, Bools, Any };

struct Form {
  std::string_view text;
  int least_rank = 0;
  int most_rank = 7;
  Elements operand = Elements::Floats;
};

inline constexpr auto kForms = std::to_array<Form>({
    {"aten.<relu|relu6|sigmoid|tanh|silu|gelu|hardswish|hardsigmoid|elu|leaky_relu|softplus|mish>(<x>)"},
    {"aten.<neg|abs|exp|sin|cos|erf|floor|ceil|round|sign|square|atan|clone>(<x>)"},
    {"<log|sqrt|rsqrt|reciprocal>(aten.add.Tensor(abs(<x>), <0.5|2.0>))"},
    {"aten.clamp(<x>, <none|-1.0|0.0|0.5>, <0.25|1.0|6.0>)"},
    {"aten.<add|sub|mul|div>.Tensor(<x>, <1|-1|2|0.5|-3.25|0>)"},
    {"aten.<add|sub|mul>.Tensor(<x>, <other>)"},
    {"aten.<add|sub|mul>.Tensor(<other>, <x>)"},
    {"aten.<add|sub>.Tensor(<x>, <same>, alpha: <1|2|-0.5>)"},
    {"aten.div.Tensor(<x>, aten.add.Tensor(abs(<other>), 1))"},
    {"aten.<maximum|minimum>(<x>, <other>)"},
    {"aten.pow.Tensor_Scalar(<x>, <0|1|2|3>)"},
    {"aten.<eq|ne|lt|le|gt|ge>.Tensor(<x>, <other>)", 0, 7, Elements::Any},
    {"aten.where.self(<mask>, <x>, <other>)", 0, 7, Elements::Any},
    {"aten.masked_fill.Scalar(<x>, <mask>, <0|-4.0|1.5>)"},
    {"cast(<x>, <f32|f32|i32|i64|bool>)", 0, 7, Elements::Any},
    {"aten.logical_<and|or|xor>(<x>, <mask>)", 0, 7, Elements::Bools},
    {"<amax|amin>(<x>, <axes>)", 1, 7, Elements::Any},
    {"<add|sub|mul|maximum|bit_and|bit_xor>(<x>, <other>)", 0, 7, Elements::Integers},
    {"aten.<add|mul|remainder>.Scalar(<x>, <3|-2|0.5>)", 0, 7, Elements::Integers},

    {"view(<x>, <shape>)", 0, 7, Elements::Any},
    {"view(<x>, <shape>)"},
    {"permute(<x>, <order>)", 2, 7, Elements::Any},
    {"permute(<x>, <order>)", 3, 5},
    {"aten.slice.Tensor(<x>, <axis>, <-3..2>, <none|-1|3>, <1..3>)", 1, 7, Elements::Any},
    {"aten.select.int(<x>, <axis>, <-2..1>)", 1, 7, Elements::Any},
    {"concat([<x>, <same>], <axis>)", 1, 7, Elements::Any},
    {"concat([<same>, slice(<x>, <axis>, 0, 1), <x>], <axis>)", 1},
    {"aten.stack([<x>, <same>], <-1..1>)", 0, 6},
    {"repeat(<x>, [<r 1..2>])", 1, 7, Elements::Any},
    {"pad(<x>, [<r 0..1>], [<r 0..2>], <0|0|1>)", 1, 5, Elements::Any},
    {R"(aten.pad(<x>, [<d 0..2>, <d 0..3>], "<reflect|replicate|circular>"))", 3, 5},
    {"aten.flip(<x>, <axes>)", 1, 7, Elements::Any},
    {"aten.roll(<x>, [<-3..3>], [<axis>])", 1},
    {"take(<x>, <indices>, <axis>)", 1, 6, Elements::Any},
    {"aten.slice_scatter(<x>, aten.slice.Tensor(<same>, <axis>, 1, none, 2), <axis>, 1, none, 2)", 1},
    {"aten.<tril|triu>(<x>, <-1..1>)", 2},
    {"aten.pixel_<shuffle|unshuffle>(<x>, 2)", 3, 5},

    {"aten.<sum.dim_IntList|mean.dim|amax|amin>(<x>, <axes>, <true|false>)", 1},
    {"<sum|mean>(<x>, <axes>)", 1, 5},
    {"sum(<x>, <axes>)", 1, 7, Elements::Integers},
    {"aten.var.correction(<x>, <axes>, <0|1>, <true|false>)", 1},
    {"aten.<argmax|argmin>(<x>, <axis>, <true|false>)", 1},
    {"<cumsum|softmax|log_softmax>(<x>, <axis>)", 1},
    {"aten.layer_norm(<x>, [<last>], f32[<last>]<data>, f32[<last>]<data>)", 1},
    {"aten.group_norm(<x>, <g>, f32[<c>]<data>, f32[<c>]<data>)", 3, 5},
    {"channel_affine(<x>, f32[<c>]<data>, f32[<c>]<data>)", 2, 5},
    {"aten.linear(<x>, f32[<out>,<last>]<data>, f32[<out>]<data>)", 1},
    {"aten.matmul(<x>, f32[<last>,<1..5>]<data>)", 1},
    {"aten.matmul(<x>, aten.transpose.int(<same>, -1, -2))", 2},
    {"aten.scaled_dot_product_attention(<x>, <same>, <same>, is_causal: <true|false>)", 3, 4},

    {"conv(<x>, f32[<out>,<c/g>,<d 1..3>]<data>, f32[<out>]<data>, [<d 1..5>], [<d 0..3>], [<d 0..3>], [<d 1..3>], "
     "<g>)",
     3, 5},
    {"conv(<x>, f32[<out>,<c/g>,<d 1..3>]<data>, none, [<d 1..2>], [<d 0..1>], [<d 0..1>], [<d 1..1>], <g>)", 3, 4},
    {"conv(<x>, f32[<out>,<c/g>,<d 1..1>]<data>, f32[<out>]<data>, [<d 1..1>], [<d 0..0>], [<d 0..0>], [<d 1..1>], "
     "<g>)",
     3, 4},
    {"conv_transpose(<x>, f32[<out>,<c/g>,<d 1..4>]<data>, f32[<out>]<data>, [<d 1..4>], [<d 0..2>], [<d -1..2>], [<d "
     "1..2>], <g>)",
     3, 5},
    {"conv_transpose(<x>, f32[<out>,<c/g>,<d 1..3>]<data>, none, [<d 1..2>], [<d 0..1>], [<d -1..1>], [<d 1..1>], <g>)",
     3, 4},
    {"aten.max_pool<d>d(<x>, [<d 2..4>], [<d 1..5>], [<d 0..1>], [<d 1..2>], <true|false>)", 3, 5},
    {"aten.avg_pool<d>d(<x>, [<d 2..4>], [<d 1..5>], [<d 0..1>], <true|false>, <true|false>)", 3, 5},
    {"aten.avg_pool<d>d(<x>, [<d 1..9>], [<d 1..2>], [<d 0..2>], <true|false>, <true|false>)", 3, 4},
    {"aten.adaptive_avg_pool<d>d(<x>, [<d 1..5>])", 3, 5},
    {"aten.<upsample_nearest|_upsample_nearest_exact><d>d.vec(<x>, [<d 1..12>], none)", 3, 5},
    {"aten.upsample_<linear1d|bilinear2d|trilinear3d>.vec(<x>, [<d 1..12>], <true|false>, none)", 3, 5},
    {"aten.upsample_bilinear2d.vec(<x>, none, <true|false>, <[2.0, 2.0]|[4.0, 4.0]|[0.5, 1.5]>)", 4, 4},
});

}  // namespace rewrite::testing
