//! A dump with a fault in it, for someone who has none at hand.

use anyhow::{Context, Result, ensure};
use strum::VariantArray;

use super::{Effect, Session};
use crate::base::progress::Progress;
use crate::diagnose::{Errors, Fault, Hypothesis, Mistake, Part};
use crate::draw::export;
use crate::math::layout::Layout;
use crate::math::op::Op;
use crate::math::tensor::Tensor;
use crate::math::tolerance::VISIBLE;

const MOST_ELEMENTS: usize = 1 << 25;
const LAYOUTS: [&str; 5] = ["nchw", "nhwc", "nhwc4", "nc4hw4", "nhc4w4"];

impl Session {
    /// Writes the selected layer's output, with a random fault and layout, to a file and opens that.
    pub(super) fn make_faulty_dump(&mut self) {
        let Some(view_data) = self.view_data.clone() else { return };
        let gpu = self.gpu.clone();
        let folder = self.document.data_folder.clone();
        let work = move |_: &Progress| {
            let node =
                view_data.snapshot.graph.node(view_data.selected).context("there is no layer")?;
            let inputs = node.inputs.iter().map(|&id| view_data.snapshot.read(&gpu, id));
            let inputs = inputs.collect::<Result<Vec<_>, _>>()?;
            let values = faulty(&node.op, &inputs.iter().map(|it| &**it).collect::<Vec<_>>())?;
            let path = folder.join("mystery.npy");
            std::fs::create_dir_all(&folder).with_context(|| export::cannot_write(&folder))?;
            export::npy(&path, &[values.len()], &values).map(|()| path)
        };
        self.tasks.spawn("Making a dump", Effect::Edit, work, |session, path| {
            session.offer(vec![path], Some(Part::Dump));
        });
    }
}

fn faulty(op: &Op, inputs: &[&Tensor]) -> Result<Vec<f32>> {
    ensure!(
        op.output().count() <= MOST_ELEMENTS,
        "this layer is too large for an example: use a smaller picture"
    );
    let (right, mut faults) = (Hypothesis::right(op), Fault::VARIANTS.to_vec());
    let expected = right.run_on(inputs);
    fastrand::shuffle(&mut faults);
    let mistakes = Mistake::all(op);
    let typical =
        faults.into_iter().filter_map(|fault| mistakes.iter().find(|it| it.fault() == fault));
    let outputs = typical.map(|mistake| mistake.made_in(&right).run_on(inputs));
    let shows = |output: &Tensor| {
        let is_blank =
            output.values().iter().all(|value| value.to_bits() == output.values()[0].to_bits());
        !is_blank && Errors::between(&expected, output, 10.0 * VISIBLE).total.wrong > 0
    };
    let output = outputs.into_iter().find(shows).context("no fault would show in this layer")?;
    let layout = Layout::known(LAYOUTS[fastrand::usize(..LAYOUTS.len())]);
    Ok(layout.bind(output.shape(), 4)?.pack(&output))
}
