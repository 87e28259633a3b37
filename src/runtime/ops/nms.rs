//! ONNX's `NonMaxSuppression`. It replaces tract's own, which refuses parameters of rank 0.

use std::borrow::Cow;

use priqa_kernels::nms::Suppression;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::model::{ParsingContext, optional_inputs};
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, may_equal, shapes_of};
use super::tensors::{as_floats, values};

const PARAMETERS: [&str; 3] = ["max_output_boxes_per_class", "iou_threshold", "score_threshold"];

#[derive(Clone, Debug)]
pub struct NonMaxSuppression {
    /// Boxes are a centre and a size, not two corners.
    centred: bool,
    /// The position of each of `PARAMETERS` among the inputs that are present.
    parameters: Vec<Option<usize>>,
    /// The number of selected boxes, a symbol until the graph runs.
    selected: TDim,
}

impl Declaration for NonMaxSuppression {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let centred = node.get_attr_opt("center_point_box")?.unwrap_or(false);
        let parameters = optional_inputs(node).skip(2).take(PARAMETERS.len()).collect();
        Ok(NonMaxSuppression { centred, parameters, selected: TDim::Val(0) })
    }

    fn in_model(self, _: &NodeProto, context: &ParsingContext) -> Self {
        NonMaxSuppression { selected: context.template.symbols.new_with_prefix("selected").into(), ..self }
    }

    fn output_type(&self, _: DatumType) -> TractResult<DatumType> {
        Ok(i64::datum_type())
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [boxes, scores, ..] = inputs else { bail!("NonMaxSuppression takes boxes and scores") };
        let listed = |shape: &Shape| shape.iter().map(TDim::to_string).collect::<Vec<_>>().join(", ");
        ensure!(
            boxes.len() == 3 && may_equal(&boxes[2], &4.into()),
            "the boxes are [{}], not [batch, boxes, 4]",
            listed(boxes)
        );
        ensure!(
            scores.len() == 3 && may_equal(&scores[0], &boxes[0]) && may_equal(&scores[2], &boxes[1]),
            "the scores are [{}], not [{}, classes, {}]",
            listed(scores),
            boxes[0],
            boxes[1]
        );
        Ok(tvec!(self.selected.clone(), 3.into()))
    }

    fn bind(&self, inputs: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(self.clone()), (0..inputs.len()).collect()))
    }
}

impl NonMaxSuppression {
    /// One of `PARAMETERS`. An empty tensor counts as absent.
    fn parameter<T: Datum + Copy>(&self, inputs: &[TValue], index: usize) -> TractResult<Option<T>> {
        let Some(input) = self.parameters[index].map(|position| &inputs[position]) else { return Ok(None) };
        ensure!(input.len() <= 1, "{} has {} values, not one", PARAMETERS[index], input.len());
        Ok(values::<T>(&*input.cast_to::<T>()?)?.first().copied())
    }
}

impl Operator for NonMaxSuppression {
    fn name(&self) -> &'static str {
        "NonMaxSuppression"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, _: usize) -> TractResult<Tensor> {
        self.output_shape(&shapes_of(&inputs))?;
        let limit = self.parameter::<i64>(&inputs, 0)?.unwrap_or(0).max(0).try_into().unwrap_or(usize::MAX);
        let max_overlap = self.parameter(&inputs, 1)?.unwrap_or(0.0);
        ensure!((0.0..=1.0).contains(&max_overlap), "iou_threshold is not between 0 and 1");
        let suppression = Suppression { limit, max_overlap, min_score: self.parameter(&inputs, 2)? };

        let (boxes, scores) = (as_floats(&inputs[0])?, as_floats(&inputs[1])?);
        let (classes, count) = (scores.shape()[1], scores.shape()[2]);
        let mut boxes = Cow::Borrowed(values::<f32>(&boxes)?.as_chunks::<4>().0);
        if self.centred {
            let corners = |&[x, y, width, height]: &[f32; 4]| {
                let (half_width, half_height) = (width.max(0.0) / 2.0, height.max(0.0) / 2.0);
                [x - half_width, y - half_height, x + half_width, y + half_height]
            };
            boxes = boxes.iter().map(corners).collect();
        }
        let mut rows = vec![];
        for (list, scores) in values::<f32>(&scores)?.chunks(count.max(1)).enumerate() {
            let (image, class) = (list / classes, list % classes);
            let kept = suppression.run(Level::chosen(), &boxes[image * count..][..count], scores);
            rows.extend(kept.into_iter().flat_map(|index| [image, class, index].map(|value| value as i64)));
        }
        Tensor::from_shape(&[rows.len() / 3, 3], &rows)
    }
}
