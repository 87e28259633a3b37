//! ONNX's `RoiAlign` and `MaxRoiPool`.

use priqa_kernels::roi_align::{Roi, RoiAlign};
use priqa_kernels::roi_pool::RoiPool;
use priqa_kernels::simd::Level;
use tract_core::internal::*;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;

use super::adapter::{Declaration, Operator, Shape, may_equal};
use super::tensors::{as_floats, float_output, floats_mut, planes, values};

const MAX_BINS: i64 = 4096;
const MAX_SAMPLES: i64 = 256;
const TRANSFORMATION: &str = "coordinate_transformation_mode";

fn bins(counts: &[i64]) -> TractResult<[usize; 2]> {
    match *counts {
        [rows @ 1..=MAX_BINS, columns @ 1..=MAX_BINS] => Ok([rows as usize, columns as usize]),
        _ => bail!("the pooled size {counts:?} is not a height and a width from 1 to {MAX_BINS}"),
    }
}

/// Checks the images, and boxes of `columns` values each.
fn pooled_shape(images: &Shape, boxes: &Shape, columns: usize, bins: [usize; 2]) -> TractResult<Shape> {
    ensure!(images.len() == 4, "the input has rank {}, not 4", images.len());
    ensure!(boxes.len() == 2, "the boxes have rank {}, not 2", boxes.len());
    ensure!(may_equal(&boxes[1], &columns.into()), "the boxes have {} columns, not {columns}", boxes[1]);
    Ok(tvec!(boxes[0].clone(), images[1].clone(), bins[0].into(), bins[1].into()))
}

fn roi(images: &Tensor, image: f64, corners: [f32; 4]) -> TractResult<Roi> {
    let batch = images.shape()[0];
    ensure!((0.0..batch as f64).contains(&image), "a box has the batch index {image}, but the batch is of {batch}");
    Ok(Roi { image: image as usize, corners })
}

impl Declaration for RoiAlign {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let count = |name: &str, default: i64| node.get_attr_opt(name).map(|count| count.unwrap_or(default));
        let samples = count("sampling_ratio", 0)?;
        ensure!(samples <= MAX_SAMPLES, "the sampling_ratio {samples} is above {MAX_SAMPLES}");
        Ok(RoiAlign {
            bins: bins(&[count("output_height", 1)?, count("output_width", 1)?])?,
            scale: node.get_attr_opt("spatial_scale")?.unwrap_or(1.0),
            samples: samples.max(0) as usize,
            half_pixel: match node.get_attr_opt(TRANSFORMATION)?.unwrap_or("half_pixel") {
                "half_pixel" => true,
                "output_half_pixel" => false,
                other => bail!("the {TRANSFORMATION} {other:?} is not half_pixel or output_half_pixel"),
            },
            maximum: match node.get_attr_opt("mode")?.unwrap_or("avg") {
                "avg" => false,
                "max" => true,
                other => bail!("the mode {other:?} is not avg or max"),
            },
        })
    }

    /// Opset 16 added the attribute, with a default that differs from what earlier opsets do.
    fn in_model(self, node: &NodeProto, context: &ParsingContext) -> Self {
        let stated = node.attribute.iter().any(|attribute| attribute.name == TRANSFORMATION);
        RoiAlign { half_pixel: self.half_pixel && (stated || context.onnx_operator_set_version >= 16), ..self }
    }

    fn output_type(&self, first_input: DatumType) -> TractResult<DatumType> {
        float_output(first_input)
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [images, boxes, indices] = inputs else { bail!("RoiAlign takes three inputs") };
        let shape = pooled_shape(images, boxes, 4, self.bins)?;
        ensure!(
            indices.len() == 1 && may_equal(&indices[0], &boxes[0]),
            "batch_indices is not one index for each of {} boxes",
            boxes[0]
        );
        Ok(shape)
    }

    fn bind(&self, _: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(*self), vec![0, 1, 2]))
    }
}

impl Operator for RoiAlign {
    fn name(&self) -> &'static str {
        "RoiAlign"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let mut output = Tensor::zero::<f32>(&self.shape_for(&inputs)?)?;
        let (images, boxes, indices) = (as_floats(&inputs[0])?, as_floats(&inputs[1])?, inputs[2].cast_to::<i64>()?);
        let rois = values::<i64>(&indices)?.iter().zip(values::<f32>(&boxes)?.as_chunks().0);
        let rois =
            rois.map(|(&image, &corners)| roi(&images, image as f64, corners)).collect::<TractResult<Vec<_>>>()?;
        let size = [images.shape()[2], images.shape()[3]];
        RoiAlign::run(self, Level::chosen(), planes(&images)?, size, &rois, floats_mut(&mut output)?, threads);
        Ok(output)
    }
}

impl Declaration for RoiPool {
    fn parse(node: &NodeProto) -> TractResult<Self> {
        let scale = node.get_attr_opt("spatial_scale")?.unwrap_or(1.0);
        Ok(RoiPool { bins: bins(node.get_attr_slice("pooled_shape")?)?, scale })
    }

    fn output_type(&self, first_input: DatumType) -> TractResult<DatumType> {
        float_output(first_input)
    }

    fn output_shape(&self, inputs: &[Shape]) -> TractResult<Shape> {
        let [images, boxes] = inputs else { bail!("MaxRoiPool takes two inputs") };
        pooled_shape(images, boxes, 5, self.bins)
    }

    fn bind(&self, _: &[&TypedFact]) -> TractResult<(Arc<dyn Operator>, Vec<usize>)> {
        Ok((Arc::new(*self), vec![0, 1]))
    }
}

impl Operator for RoiPool {
    fn name(&self) -> &'static str {
        "MaxRoiPool"
    }

    fn kernel(&self) -> String {
        format!("f32 {}", Level::chosen().name())
    }

    fn run(&self, inputs: TVec<TValue>, threads: usize) -> TractResult<Tensor> {
        let mut output = Tensor::zero::<f32>(&self.shape_for(&inputs)?)?;
        let (images, boxes) = (as_floats(&inputs[0])?, as_floats(&inputs[1])?);
        let rois = values::<f32>(&boxes)?.as_chunks::<5>().0.iter();
        let rois = rois.map(|&[image, corners @ ..]| roi(&images, image.into(), corners));
        let (rois, size) = (rois.collect::<TractResult<Vec<_>>>()?, [images.shape()[2], images.shape()[3]]);
        RoiPool::run(self, Level::chosen(), planes(&images)?, size, &rois, floats_mut(&mut output)?, threads);
        Ok(output)
    }
}
