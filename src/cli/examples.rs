//! The examples that end each `--help`. A test runs them all.

use clap::Command;

/// What each does, and its arguments. It belongs to the subcommand that it starts with.
const EXAMPLES: &[(&str, &str)] = &[
    ("Open the window", ""),
    ("Look at a photo through 9×9 Gabor filters", "photo.jpg --weights gabor --size 9 --pad same"),
    ("Watch ResNet-18 on the camera", "--net hf:timm/resnet18.a1_in1k --camera"),
    ("Open the lessons", "--workspace learn"),
    ("Draw the maps of a bundled photo", "run sample:astronaut --pad same -o maps.png"),
    ("Compute a layer of your own", "run x.npy --weights w.npy --stride 2 --pad 1 -o y.npy"),
    (
        "Dump a kernel's output as it lies",
        "run x.npy --weights w.npy --kernel packed-conv --raw -o dump.npy",
    ),
    ("Get a network's scores", "run photo.jpg --net model.onnx -o scores.npy"),
    (
        "Keep two layers for every picture of a folder",
        "run photos --net model.onnx --layer stem --layer block -o maps.npz",
    ),
    ("See what its layers are called", "layers --net model.onnx"),
    (
        "See where a class's evidence lies",
        "explain photo.jpg --net model.onnx --class 2 -o why.png",
    ),
    (
        "Get the gradient of one pixel of a map",
        "explain x.npy --weights w.npy --map 4 --at 7,7 --method gradient -o gradient.npy",
    ),
    ("Draw each map's best patches", "top photos --net model.onnx --layer block -o patches.png"),
    ("Rank a folder by one map", "top photos --net model.onnx --layer block --map 2 --json"),
    ("See what a layer's maps look for", "synthesize --net model.onnx --layer block -o maps.png"),
    ("Read a picture as (1, 3, 224, 224)", "convert photo.jpg --resize 224,224 -o photo.npy"),
    ("Pack a tensor for your engine", "convert x.npy --to nc4hw4 -o packed.npy"),
    ("Unpack it again", "convert packed.npy --from nc4hw4 --shape 1,3,16,16 -o back.npy"),
    ("Find a dump's layout, and any bug", "diagnose dump.npy --input x.npy --weights w.npy"),
    (
        "Judge it in a known layout",
        "diagnose dump.npy --input x.npy --weights w.npy --layout nhwc4",
    ),
    ("Start from a working kernel", "new-kernel packed-conv -o mine.toml"),
    ("Check your kernel", "check mine.toml"),
    ("Check a built-in one, for a script", "check depthwise --cases 20 --json"),
    ("Follow one output through your kernel", "trace mine.toml --pad 1 --at 0,2,0,5"),
    ("See its coalescing and bank conflicts", "trace mine.toml --resize 56,56 --memory"),
    ("Find the first layer that differs", "compare dumps --input x.npy --net model.onnx"),
    ("List the lessons", "lesson"),
    ("Film one step", "lesson im2col --step 1 -o im2col.gif"),
    ("Draw a figure for a slide", "lesson padding-stride --step 2 --stride 3 --light -o slide.svg"),
    ("Time twelve typical layers", "bench"),
    ("Race your kernel against the tuned ones", "bench --kernel auto --kernel mine.toml"),
    ("Try workgroups on one layer", "bench --kernel mine.toml --pad 1 --sweep workgroup=8x8,16x4"),
    ("Time a network at 1080p", "bench --net model.onnx --resize 1080,1920"),
    ("See which GPU is in use", "devices"),
    ("For bash: save as ~/.local/share/bash-completion/completions/convscope", "completions bash"),
    ("For fish: save as ~/.config/fish/completions/convscope.fish", "completions fish"),
];

pub(super) fn added_to(program: Command) -> Command {
    let names: Vec<_> = program.get_subcommands().map(|sub| sub.get_name().to_owned()).collect();
    let text = |subcommand: Option<&str>| {
        let own = EXAMPLES.iter().filter(|(_, arguments)| {
            let first = arguments.split(' ').next();
            first.filter(|word| names.iter().any(|name| name == word)) == subcommand
        });
        own.fold("Examples:".to_owned(), |text, (purpose, arguments)| {
            format!("{text}\n  # {purpose}\n  convscope {arguments}").trim_end().to_owned()
        })
    };
    program.after_help(text(None)).mut_subcommands(|subcommand| {
        let text = text(Some(subcommand.get_name()));
        subcommand.after_help(text)
    })
}
