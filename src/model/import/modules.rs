//! Which of its author's modules each step belongs to. Every exporter records that in its own way.

use std::collections::HashSet;

use super::Step;

/// The metadata in which PyTorch's dynamo exporter lists the modules around a node.
pub(super) const SCOPES_KEY: &str = "pkg.torch.onnx.name_scopes";
/// Deeper modules are left out: each path repeats those around it.
const MOST_DEPTH: usize = 24;
/// Scopes that TensorFlow opens by itself.
const TENSORFLOWS_OWN: [&str; 5] =
    ["StatefulPartitionedCall", "PartitionedCall", "batchnorm", "moments", "Tensordot"];

/// What a file says of a node, besides what it computes.
pub(super) struct NodeInfo {
    pub name: String,
    /// The value of [`SCOPES_KEY`].
    pub scopes: Option<String>,
}

/// Sets [`Step::modules`] and [`Step::folded`]. `infos` has one for each step.
pub(super) fn assign(steps: &mut [Step], infos: &[NodeInfo]) {
    let is_from_tensorflow = steps.iter().zip(infos).any(|(step, info)| {
        step.outputs.first().is_some_and(|output| output.strip_suffix(":0") == Some(&info.name))
    });
    let tensorflow_root = tensorflow_root(steps, infos);
    let mut calls = Calls::new(steps);
    let mut unplaced = Vec::new();
    let mut around: Vec<String> = Vec::new();
    for (at, info) in infos.iter().enumerate() {
        let step = &mut steps[at];
        if let Some(scopes) = &info.scopes {
            from_dynamo(step, scopes);
        } else if let Some(name) = info.name.strip_prefix('/') {
            from_torchscript(step, name, &mut calls);
        } else if is_from_tensorflow && has_scopes(step, info) {
            from_tensorflow(step, &info.name, tensorflow_root);
        } else {
            unplaced.push(at);
            continue;
        }
        // A step that an optimiser made is in the modules that go on across it.
        let before = std::mem::replace(&mut around, step.modules.clone());
        let shared = before.iter().zip(&around).take_while(|(a, b)| a == b).count();
        for at in unplaced.drain(..) {
            steps[at].modules = around[..shared].to_vec();
        }
    }
}

/// `a`, `a.b` and `a.b.c` for the parts `a`, `b` and `c`.
pub(super) fn nested(parts: &[&str], separator: &str) -> Vec<String> {
    (1..=parts.len().min(MOST_DEPTH)).map(|depth| parts[..depth].join(separator)).collect()
}

/// `scopes` is a Python list: the model itself as `''`, each module's path, and the operation.
fn from_dynamo(step: &mut Step, scopes: &str) {
    let mut scopes: Vec<_> = scopes.split('\'').skip(1).step_by(2).collect();
    let operation = scopes.pop().unwrap_or_default();
    let paths = scopes.into_iter().filter(|path| !path.is_empty());
    step.modules = paths.take(MOST_DEPTH).map(String::from).collect();
    // The step then stands in the batch norm's module, and only its weights name its own.
    if operation.contains("batch_norm")
        && ["Conv", "ConvTranspose", "Gemm"].contains(&&*step.operator)
    {
        step.folded =
            step.inputs.get(1).and_then(|name| name.strip_suffix(".weight")).map(Into::into);
    }
}

/// `name` is like `layer1/layer1.0/conv1/Conv`: an item of a container repeats the container's name.
fn from_torchscript(step: &mut Step, name: &str, calls: &mut Calls) {
    let mut parts: Vec<_> = name.split('/').collect();
    parts.pop();
    let mut outer = "";
    for part in parts.into_iter().take(MOST_DEPTH) {
        let path = match (step.modules.last(), part.strip_prefix(outer)) {
            (None, _) => part.into(),
            (Some(path), Some(item)) if item.starts_with('.') => format!("{path}{item}"),
            (Some(path), _) => format!("{path}.{part}"),
        };
        step.modules.push(path);
        outer = part;
    }
    // The exporter names the bias so when it has made it of a batch norm.
    if step.inputs.get(2).is_some_and(|bias| bias.starts_with("onnx::Conv_")) {
        step.folded = step.modules.pop();
    } else if let Some(innermost) = step.modules.last_mut() {
        *innermost = calls.module_of(innermost);
    }
    calls.seen.extend(step.modules.iter().cloned());
}

/// The TorchScript exporter calls the second use of `relu` `relu_1`, which could also be a module.
struct Calls {
    seen: HashSet<String>,
    /// Modules that have weights under their own name.
    weighted: HashSet<String>,
}

impl Calls {
    fn new(steps: &[Step]) -> Self {
        let inputs = steps.iter().flat_map(|step| &step.inputs);
        let paths = inputs.filter(|name| !name.starts_with('/'));
        let weighted = paths.flat_map(|name| nested(&Vec::from_iter(name.split('.')), "."));
        Self { seen: HashSet::new(), weighted: weighted.collect() }
    }

    fn module_of(&self, call: &str) -> String {
        let repeated = without_count(call, "_")
            .filter(|&module| self.seen.contains(module) && !self.weighted.contains(call));
        repeated.unwrap_or(call).into()
    }
}

/// `None` unless `name` ends in `mark` and a number.
fn without_count<'a>(name: &'a str, mark: &str) -> Option<&'a str> {
    let (rest, count) = name.rsplit_once(mark)?;
    count.parse::<u32>().is_ok().then_some(rest)
}

/// tf2onnx moves its own transposes far from the layer that they are named after.
fn has_scopes(step: &Step, info: &NodeInfo) -> bool {
    let is_inserted = step.operator == "Transpose" && without_count(&info.name, "__").is_some();
    info.name.contains('/') && !is_inserted
}

/// The scopes in a name like `StatefulPartitionedCall/model/conv2d/BiasAdd`.
fn tensorflow_scopes(name: &str) -> Vec<&str> {
    let mut parts: Vec<_> = name.split('/').collect();
    parts.pop();
    parts.retain(|part| !TENSORFLOWS_OWN.contains(part));
    parts
}

/// The model's own name, if every node's starts with it.
fn tensorflow_root<'a>(steps: &[Step], infos: &'a [NodeInfo]) -> Option<&'a str> {
    let own = steps.iter().zip(infos).filter(|(step, info)| has_scopes(step, info));
    let mut roots = own.filter_map(|(_, info)| tensorflow_scopes(&info.name).first().copied());
    let first = roots.next()?;
    roots.all(|root| root == first).then_some(first)
}

fn from_tensorflow(step: &mut Step, name: &str, root: Option<&str>) {
    let modules_of = |name: &str| {
        let scopes = tensorflow_scopes(name);
        nested(scopes.get(usize::from(root.is_some())..).unwrap_or_default(), "/")
    };
    step.modules = modules_of(name);
    let weights = step.inputs.get(1).map_or("", String::as_str);
    if let Some(convolution) = weights.strip_suffix("/merged_input:0") {
        step.folded = modules_of(convolution).pop().filter(|own| !step.modules.contains(own));
    } else if weights.contains("_weights_fused_bn") {
        step.folded = step.modules.pop();
    }
}
