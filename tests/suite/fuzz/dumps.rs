use convscope::base::progress::Progress;
use convscope::debug::compare::{Comparison, Dumps};
use convscope::diagnose::{Dump, diagnose};
use convscope::math::reference;
use convscope::math::tensor::{Shape, Tensor};
use convscope::model::import::ModelSource;
use convscope::model::network::Network;
use convscope::model::scene::Layer;
use convscope::source::write_npy;

use super::{copy_and_damage, files_in, fuzz, written};
use crate::fixture::{data, read_tensor};

#[test]
fn dumps_of_a_layer() {
    let input = Tensor::random(Shape::new(1, 2, 4, 5), 1);
    let op = Layer { maps: 4, ..Layer::default() }.op(input.shape()).unwrap();
    let right = reference::op(&op, &input).into_values();
    let raw: &[u8] = bytemuck::cast_slice(&right);
    let row = |(number, row): (usize, &[f32])| format!("{number}, {}\n", cells(row));
    let table = String::from_iter(right.chunks(4).enumerate().map(row));
    let mut npy = Vec::new();
    write_npy(&mut npy, &[1, 4, 4, 5], &right).unwrap();
    let samples = [
        ("plain.bin", raw.to_vec()),
        ("header.bin", [&[7; 32], raw].concat()),
        ("table.csv", format!("Element, x, y, z, w\n{table}").into()),
        ("array.npy", npy),
    ];
    fuzz(100, |folder, rng| {
        let (name, bytes) = rng.choice(&samples).unwrap();
        let whole = written(std::env::temp_dir().join(name), bytes);
        std::fs::create_dir_all(folder.join("damaged")).unwrap();
        let dump = Dump::read(&copy_and_damage(&[whole], &folder.join("damaged"), rng))?;
        let diagnosis = diagnose(&dump, &input, &op, None)?;
        let is_near = |(got, right): (&f32, &f32)| (got - right).abs() < 0.1;
        let is_right = diagnosis.got.values().iter().zip(&right).all(is_near);
        assert!(is_right || !diagnosis.is_right(), "a damaged {name} passes");
        Ok(())
    });
}

fn cells(row: &[f32]) -> String {
    Vec::from_iter(row.iter().map(|value| format!("{value:.5}"))).join(", ")
}

#[test]
fn dumps_of_a_network() {
    let case = data("engines/traps");
    let samples = files_in(std::slice::from_ref(&case), |it| it.ends_with(".npz"));
    let input = read_tensor(&case.join("x.npy"));
    let model = ModelSource::at(case.join("m.onnx")).read().unwrap();
    let network = Network::outline_for(model, input.shape()).unwrap();
    fuzz(60, |folder, rng| {
        // An archive's checksums would refuse most damage, so its arrays are also tried in a folder.
        let (archive, unpacked) = (rng.choice(&samples).unwrap(), tempfile::tempdir().unwrap());
        let place = if rng.u8(..4) == 0 {
            copy_and_damage(std::slice::from_ref(archive), folder, rng)
        } else {
            let file = std::fs::File::open(archive).unwrap();
            zip::ZipArchive::new(file).unwrap().extract(unpacked.path()).unwrap();
            let place = tempfile::tempdir_in(folder).unwrap().keep();
            copy_and_damage(&files_in(&[unpacked.path().into()], |_| true), &place, rng);
            place
        };
        let dumps = Dumps::find(&place, &network)?;
        let comparison =
            Comparison::new(&network, input.clone().into(), dumps, &Progress::default())?;
        assert!(!comparison.explanation().is_empty());
        Ok(())
    });
}
