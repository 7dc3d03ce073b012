use serde::{Deserialize, Serialize};

/// A kind of bug that convolution kernels have. It displays as its id, such as `pad-mode`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[derive(strum::Display, strum::EnumString, strum::VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Fault {
    WeightsFlipped,
    WeightsTransposed,
    WeightsOrder,
    LanesTransposed,
    ChannelsReversed,
    InputLayout,
    PadOffset,
    PadMode,
    RowWrap,
    StrideIgnored,
    DilationIgnored,
    AxesSwapped,
    BiasMissing,
    BiasRepeated,
    Activation,
    TailPixels,
    TailChannels,
    BatchIgnored,
    GroupsIgnored,
    Im2colNonsquare,
    SumShort,
    SumOverrun,
    TileSeam,
    RowPitch,
    GroupsInterleaved,
    OutputScaled,
    OutputMoved,
    InputScaled,
    WeightsOther,
    Overflow,
    ZeroPoint,
    PoolDivisor,
    PoolStart,
    ResizeCoordinates,
}

/// What users read about a [`Fault`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct About {
    pub title: &'static str,
    pub description: &'static str,
    /// Where to look for the fix.
    pub hint: &'static str,
}

impl Fault {
    pub fn about(self) -> About {
        let (title, description, hint) = match self {
            Self::WeightsFlipped => (
                "Flipped filters",
                "Each filter is rotated by 180°, as in a true convolution.",
                "conv2d is a correlation: tap (ky, kx) takes weight [ky][kx], not [KH-1-ky][KW-1-kx].",
            ),
            Self::WeightsTransposed => (
                "Transposed filters",
                "The rows and columns of each filter are exchanged.",
                "A tap's number is ky*KW + kx. Check which loop runs over rows.",
            ),
            Self::WeightsOrder => (
                "Weights in another order",
                "The axes of the weights are read in another order than they lie in.",
                "The weights are (O, C, KH, KW). Reorder them before the upload, or index them so.",
            ),
            Self::LanesTransposed => (
                "Transposed 4×4 blocks",
                "Input and output lanes are exchanged in each 4×4 block of weights.",
                "Exchange matrix * vector and vector * matrix, or transpose each block when packing.",
            ),
            Self::ChannelsReversed => (
                "Reversed channels",
                "The input channels are read backwards, as BGR for RGB.",
                "Check the channel order of the image loader, the texture format and any swizzle.",
            ),
            Self::InputLayout => (
                "Input in another layout",
                "The input is read under another layout than it has.",
                "Repack the input, or give the kernel the index formula of the layout that it gets.",
            ),
            Self::PadOffset => (
                "Misplaced window",
                "The window is shifted: padding is ignored, or lies on the wrong side.",
                "A tap reads y = oy*stride + ky*dilation - pad_top, in signed arithmetic; x likewise.",
            ),
            Self::PadMode => (
                "Wrong border",
                "The border is filled in another way than the layer asks.",
                "Check what a tap outside the input reads, and the sampler's address mode.",
            ),
            Self::RowWrap => (
                "Rows wrap",
                "With no bounds check on x, border taps read the neighbouring row.",
                "Test 0 <= x < W by itself, before x goes into the flat index.",
            ),
            Self::StrideIgnored => (
                "Stride ignored",
                "The window moves by one pixel, whatever the stride.",
                "Multiply the output position by the stride: y = oy*stride + ky*dilation - pad_top.",
            ),
            Self::DilationIgnored => (
                "Dilation ignored",
                "The taps lie side by side, whatever the dilation.",
                "Multiply the tap by the dilation: y = oy*stride + ky*dilation - pad_top.",
            ),
            Self::AxesSwapped => (
                "Swapped axes",
                "Height and width are exchanged in the stride, dilation or padding.",
                "The layer gives (height, width), but a shader's vector is (x, y). Check the uniforms.",
            ),
            Self::BiasMissing => (
                "Missing bias",
                "No bias is added.",
                "Start each sum from its bias, and check that the bias is uploaded and bound.",
            ),
            Self::BiasRepeated => (
                "Repeated bias",
                "The bias is added more than once, such as for each group of input channels.",
                "Add the bias outside the loops, and in only one part of a split sum.",
            ),
            Self::Activation => (
                "Wrong activation",
                "The activation is missing, is another one, or comes before the bias.",
                "Apply the layer's activation once, last, with the layer's parameters.",
            ),
            Self::TailPixels => (
                "Unwritten last pixels",
                "The last few pixels of each row or map are never written.",
                "Round the dispatch up, and guard each store of a partial tile by itself.",
            ),
            Self::TailChannels => (
                "Dropped last channels",
                "The channels past the last full group of four are not read, or not written.",
                "Count groups of four as (C + 3)/4, and fill the spare lanes with zero.",
            ),
            Self::BatchIgnored => (
                "Batch ignored",
                "The first image is used for every image.",
                "Add the image's offset to the input's index, as well as to the output's.",
            ),
            Self::GroupsIgnored => (
                "Groups ignored",
                "Every group reads the first group's input channels.",
                "Output o starts at input channel o/(O/groups) * (C/groups).",
            ),
            Self::Im2colNonsquare => (
                "Non-square im2col",
                "A tap's number is split with KW where KH belongs.",
                "An item numbered kx*KH + ky splits into kx = item/KH and ky = item%KH.",
            ),
            Self::SumShort => (
                "Short sum",
                "Some terms are left out of every sum: the last few, a tile, or part of a split sum.",
                "Check the bounds of the loop over K, the last partial tile, and that every part of a split sum is added.",
            ),
            Self::OutputScaled => (
                "Scaled output",
                "Each map is the right one times a constant, plus a constant.",
                "Look for 255 against 256, a scale or bias applied wrongly, or an output that is added to twice.",
            ),
            Self::Overflow => (
                "Overflow",
                "Finite sums pass the range of their type, and come out infinite, NaN, saturated or wrapped.",
                "f16 ends at 65504, and i16 at 32767. Sum and store in a wider type, scale the operands down, or clamp before narrowing.",
            ),
            Self::WeightsOther => (
                "Other filters",
                "The right input is convolved with other filters than the layer has.",
                "Compare the weights that reach the kernel with the layer's: their strides, offset, type and version.",
            ),
            Self::SumOverrun => (
                "Overrunning sum",
                "Every sum runs past its end, into the next filter and the next patch.",
                "Guard the last tile of K, or fill both operands with zeros up to a whole tile.",
            ),
            Self::TileSeam => (
                "Seams between tiles",
                "Taps that fall outside their own tile read nothing.",
                "Stage the halo too: a tile of T outputs reads (T - 1)*stride + (K - 1)*dilation + 1 inputs.",
            ),
            Self::RowPitch => (
                "Wrong row pitch",
                "Rows are read or written with another pitch than they have.",
                "Step from row to row by the buffer's own pitch, and not by the width. Copies of textures pad their rows.",
            ),
            Self::GroupsInterleaved => (
                "Interleaved groups",
                "Output o reads group o % G, so neighbouring maps take turns among the groups.",
                "Each group has a run of outputs: output o belongs to group o/(O/groups).",
            ),
            Self::OutputMoved => (
                "Moved output",
                "The maps are right, but shifted, flipped, transposed or in another order.",
                "Check the index of the store, the way up of the texture, and which side a transposed convolution crops.",
            ),
            Self::InputScaled => (
                "Scaled input",
                "Each input channel is scaled and shifted, as by another normalisation.",
                "Check the mean, the deviation and the division by 255 on the way into the kernel.",
            ),
            Self::ZeroPoint => (
                "Zero point left out",
                "An integer convolution leaves out a zero point, or pads with 0 in its place.",
                "Sum (x - x_zero)*(w - w_zero), and pad with x_zero, which is what stands for 0.",
            ),
            Self::PoolDivisor => (
                "Wrong divisor",
                "An average counts the padding where it should not, or the other way round.",
                "Check count_include_pad: PyTorch counts the padding by default, and ONNX and TensorFlow do not.",
            ),
            Self::PoolStart => (
                "Maximum from zero",
                "A maximum starts from 0, so a window of negative values gives 0.",
                "Start from -FLT_MAX or the first value. FLT_MIN is the smallest positive number.",
            ),
            Self::ResizeCoordinates => (
                "Other resize coordinates",
                "A resize places its samples by another of the usual rules.",
                "Check align_corners and half_pixel, how the nearest pixel is rounded, and where the scale comes from.",
            ),
        };
        About { title, description, hint }
    }
}
