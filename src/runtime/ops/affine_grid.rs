//! ONNX's `AffineGrid`, which PyTorch exports in front of a `GridSample` from opset 20 on.
//! It becomes a product of the transforms with a constant table of coordinates.

use tract_core::internal::*;
use tract_core::ops::einsum::EinSum;
use tract_onnx::model::ParsingContext;
use tract_onnx::pb::NodeProto;
use tract_onnx::tract_hir::internal::*;

use super::tensors::values;

const MAX_POINTS: usize = 1 << 26;

#[derive(Clone, Debug)]
struct AffineGrid {
    align_corners: bool,
}

pub fn parse(_: &ParsingContext, node: &NodeProto) -> TractResult<(Box<dyn InferenceOp>, Vec<String>)> {
    Ok((expand(AffineGrid { align_corners: node.get_attr_opt("align_corners")?.unwrap_or(false) }), vec![]))
}

/// The sides of the grid, from the input that holds `[batch, channels, sides..]`.
fn sides(size: &Tensor) -> TractResult<Vec<usize>> {
    ensure!(matches!(size.len(), 4 | 5), "the size has {} values, not 4 or 5", size.len());
    let size = size.cast_to::<TDim>()?;
    let sides = values::<TDim>(&size)?[2..].iter().map(|side| usize::try_from(side.as_i64()?).ok());
    let sides: Vec<usize> = sides.collect::<Option<_>>().context("the grid's sides are negative or not fixed")?;
    let points = sides.iter().fold(1usize, |points, &side| points.saturating_mul(side.max(1)));
    ensure!(points <= MAX_POINTS, "a grid of {sides:?} has more than {MAX_POINTS} points");
    Ok(sides)
}

impl Expansion for AffineGrid {
    fn name(&self) -> StaticName {
        "AffineGrid".into()
    }

    fn rules<'r, 'p: 'r, 's: 'r>(
        &'s self,
        solver: &mut Solver<'r>,
        inputs: &'p [TensorProxy],
        outputs: &'p [TensorProxy],
    ) -> InferenceResult {
        check_input_arity(inputs, 2)?;
        check_output_arity(outputs, 1)?;
        solver.equals(&outputs[0].datum_type, &inputs[0].datum_type)?;
        solver.given_2(&inputs[0].shape, &inputs[1].value, move |solver, theta, size| {
            let sides = sides(&size)?;
            let rank = sides.len();
            ensure!(
                theta.get(1..) == Some(&[rank.into(), (rank + 1).into()]),
                "theta is not [batch, {rank}, {}]",
                rank + 1
            );
            let shape = [theta[0].clone()].into_iter().chain(sides.into_iter().chain([rank]).map(TDim::from));
            solver.equals(&outputs[0].shape, ShapeFactoid::from(shape.collect::<TVec<_>>()))
        })
    }

    fn wire(&self, name: &str, model: &mut TypedModel, inputs: &[OutletId]) -> TractResult<TVec<OutletId>> {
        let sides = sides(model.outlet_fact(inputs[1])?.konst.as_deref().context("the size must be constant")?)?;
        let rank = sides.len();
        // Each point is (x, y, 1) or (x, y, z, 1), where x runs along the last side.
        let points = ndarray::ArrayD::from_shape_fn([&sides[..], &[rank + 1]].concat(), |at| {
            let Some(axis) = (rank - 1).checked_sub(at[rank]) else { return 1.0 };
            let extent = (sides[axis] - usize::from(self.align_corners)).max(1);
            (2.0 * at[axis] as f64 + 1.0 - sides[axis] as f64) / extent as f64
        });
        let element = model.outlet_fact(inputs[0])?.datum_type;
        let points = points.into_tensor().cast_to_dt(element)?.into_owned();
        let points = model.add_const(format!("{name}.points"), points)?;
        let axes = if rank == 2 { "hwk,nck->nhwc" } else { "dhwk,nck->ndhwc" };
        model.wire_node(name, EinSum::new(axes.parse()?, element), &[points, inputs[0]])
    }
}
