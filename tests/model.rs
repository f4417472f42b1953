//! Exported estimators, against the answers that Python gave.

use std::io::Cursor;

use serde_json::Value;
use shiftcps::{Error, Features, Label, LoadError, Model, PredictiveSystem, category_code};

fn load(name: &str) -> Model {
    Model::load(format!("tests/fixtures/{name}-v2.npz")).unwrap()
}

fn answers(name: &str) -> Vec<Vec<Value>> {
    let all: Value = serde_json::from_str(include_str!("fixtures/answers-v2.json")).unwrap();
    serde_json::from_value(all[name].clone()).unwrap()
}

fn rows() -> Vec<Vec<f64>> {
    let cell =
        |value: &Value| value.as_str().map(category_code).or(value.as_f64()).unwrap_or(f64::NAN);
    answers("rows").iter().map(|row| row.iter().map(cell).collect()).collect()
}

#[test]
fn a_regressor_gives_pythons_intervals_without_allocating() {
    let model = load("regressor");
    let mut workspace = model.workspace();
    for (cells, expected) in rows().iter().zip(answers("intervals")) {
        let ends: Vec<f64> =
            expected.iter().map(|end| end.as_str().unwrap().parse().unwrap()).collect();
        let counted = allocation_counter::measure(|| {
            let prediction = model.predict(Features::new(cells), &mut workspace).unwrap();
            assert_eq!(prediction.interval(0.8), Ok((ends[0], ends[1])));
        });
        assert_eq!(counted.count_total, 0);
    }
}

#[test]
fn a_classifier_gives_pythons_sets_without_allocating() {
    let model = load("classifier");
    assert_eq!(model.classes(), ["high", "low", "middle"].map(Label::Text));
    let (mut workspace, mut members) = (model.workspace(), [false; 3]);
    for (cells, expected) in rows().iter().zip(answers("sets")) {
        let counted = allocation_counter::measure(|| {
            let prediction = model.predict(Features::new(cells), &mut workspace).unwrap();
            prediction.set(0.8, &mut members).unwrap();
        });
        assert_eq!((members.map(Value::Bool).to_vec(), counted.count_total), (expected, 0));
    }
}

#[test]
fn a_wrong_row_or_question_is_an_error() {
    let (model, cells) = (load("regressor"), [12.0, 20.0, category_code("south")]);
    let mut workspace = model.workspace();
    let mut refusal = |features| model.predict(features, &mut workspace).unwrap_err().to_string();
    assert_eq!(refusal(Features::new(&cells[..2])), "the model takes 3 cells for a row, but got 2");
    assert!(refusal(Features::new(&[12.0, 20.0, 1.0])).contains("category_code"));
    assert!(refusal(Features::new(&cells).outputs(&[1.0])).contains("takes 0 outputs"));
    let prediction = model.predict(Features::new(&cells), &mut workspace).unwrap();
    assert!(matches!(prediction.interval(90.0), Err(Error::Value { .. })));
    assert!(matches!(prediction.set(0.9, &mut []), Err(Error::Task(_))));
}

#[test]
fn a_system_is_not_a_model() {
    let system = include_bytes!("fixtures/system-v1.npz");
    assert!(matches!(Model::read(Cursor::new(system)), Err(LoadError::Invalid(_))));
    assert!(PredictiveSystem::load("tests/fixtures/regressor-v2.npz").is_err());
}
