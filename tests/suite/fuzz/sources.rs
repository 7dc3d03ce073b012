use convscope::source::{self, Source};

use super::{copy_and_damage, files_in, fuzz, texts};
use crate::fixture::data;
use crate::mutation;

#[test]
fn typed_matrices() {
    let mut samples = texts(&files_in(&[data("inputs/filters")], |name| !name.ends_with(".npy")));
    samples.extend(
        [
            "k = np.array([[1, 2], [3, 4]], np.float32).reshape(1, -1).T / 10",
            "float k[2][2] = {1.f, 2.f, 3.f, 1.f / 9.f};",
            r"\frac{1}{9}\begin{bmatrix} 1 & \sqrt{2} \\ 0 & 1 \end{bmatrix}",
            "1.0e+03 *\nColumns 1 through 2\n1 2\n3 4\nColumn 3\n5\n6\n",
            "x(:,:,1) =\n1 2\n3 4\n\nx(:,:,2) =\n5 6\n7 8\n",
            "| | a | b |\n|---|---|---|\n| 0 | 1.5 | 2 |\n| 1 | 3 | 4 |\n",
            "name,a,index,b\ntop,1,0,2\nlow,3,1,4\nTotal,4,1,6\n",
        ]
        .map(String::from),
    );
    fuzz(2000, |_, rng| {
        let text = mutation::text(rng.choice(&samples).unwrap(), &samples, rng);
        let array = source::parse_matrix(&text)?;
        assert_eq!(array.dims.iter().product::<usize>(), array.floats().len(), "{text}");
        assert!(!array.floats().is_empty(), "{text}");
        Ok(())
    });
}

#[test]
fn pictures_and_arrays() {
    let folders = ["images", "kinds", "libtiff", "planes", "tensors"]
        .map(|folder| data("inputs").join(folder));
    let others = [".expected.npy", ".json", ".md", ".py"];
    let samples = files_in(&folders, |name| !others.iter().any(|end| name.ends_with(end)));
    fuzz(1000, |folder, rng| {
        let sample = rng.choice(&samples).unwrap();
        let path = copy_and_damage(std::slice::from_ref(sample), folder, rng);
        assert!(source::read(&path, None)?.frame.shape().count() > 0, "{}", sample.display());
        if sample.to_str().unwrap().contains("five_frames") {
            Source::File(path).frame(Default::default(), 3)?;
        }
        Ok(())
    });
}

#[test]
fn files_of_named_arrays() {
    let samples = files_in(&[data("inputs/arrays")], |name| !name.ends_with(".npy"));
    fuzz(600, |folder, rng| {
        let path = copy_and_damage(&[rng.choice(&samples).unwrap().clone()], folder, rng);
        for (name, dims) in source::list_arrays(&path)? {
            let array = source::read_array(format!("{}:{name}", path.display()).as_ref())?;
            assert_eq!(array.floats().len(), dims.iter().product::<usize>());
        }
        Ok(())
    });
}
