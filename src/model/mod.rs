//! A whole exported estimator: from one row's cells to its bounds or its set of classes.

mod bins;
mod classes;
mod features;
mod labels;
mod weights;

use bins::Bins;
use classes::Classes;
pub use features::{ColumnKind, Features, category_code};
use labels::Labels;
use weights::{Weighed, Weights};

use crate::functions::{Blend, Function, Inputs, Learner, Scratch, Shape, apply};
use crate::input::{Domain, check_length};
use crate::parts::{Loaded, Part, Value, require};
use crate::{BinLabels, Error, Label, PredictiveSystem, Row, Side};

/// How far outside its reins, as a share of their width, a cell does no harm.
const SLACK: f64 = 0.1;

/// What a file's `export` could not save, so that each row's [`Features`] must bring it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[non_exhaustive]
pub struct Needs {
    /// How many of the wrapped model's outputs; zero if the file holds that model.
    pub outputs: usize,
    /// Whether the likelihood ratio.
    pub likelihood_ratio: bool,
    /// Whether the difficulty.
    pub sigma: bool,
    /// Whether the bin.
    pub bin: bool,
}

#[derive(Debug)]
struct Difficulty {
    learner: Option<Learner>,
    floor: f64,
}

#[derive(Debug)]
enum Task {
    Labels(Labels),
    Classes(Classes),
}

/// A fitted estimator, as Python's `export` wrote it. It never changes, so threads can share one.
///
/// ```
/// # #[cfg(feature = "npz")] {
/// use shiftcps::{Features, Model, category_code};
///
/// let model = Model::load("tests/fixtures/regressor-v2.npz")?;
/// let mut workspace = model.workspace();
/// let cells = [12.0, 20.0, category_code("south")];
/// let (low, high) = model.predict(Features::new(&cells), &mut workspace)?.interval(0.9)?;
/// assert!(0.0 <= low && low < high && high.is_finite());
/// # }
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
pub struct Model {
    names: Option<Vec<String>>,
    kinds: Vec<ColumnKind>,
    /// The columns of categories that some part reads.
    categories: Vec<usize>,
    /// Empty if the caller gives the outputs.
    learners: Vec<Learner>,
    /// Columns that are clipped before the learners read them, each with its range.
    reins: Vec<(usize, f64, f64)>,
    outputs: usize,
    difficulty: Option<Difficulty>,
    weights: Weights,
    shape: Option<Shape>,
    blend: Option<Blend>,
    bins: Option<Bins>,
    system: PredictiveSystem,
    bin_labels: BinLabels,
    task: Task,
}

/// The memory that answering a row takes. Keep one for each thread.
#[derive(Debug, Default)]
pub struct Workspace {
    scratch: Scratch,
    reined: Vec<f64>,
    outputs: Vec<f64>,
    refined: Vec<f64>,
    key: Vec<u64>,
    order: Vec<usize>,
    scores: Vec<f64>,
}

/// One row's distribution or class probabilities, ready for any number of queries.
#[derive(Debug, Clone, Copy)]
pub struct Prediction<'a> {
    model: &'a Model,
    outputs: &'a [f64],
    /// The classes' conformity scores.
    scores: &'a [f64],
    weight: Option<f64>,
    sigma: Option<f64>,
    bin: Option<u32>,
    /// Whether the row lies beyond the source, where the labels' usual range need not hold.
    beyond: bool,
}

impl Model {
    pub(crate) fn from_part(part: &Part) -> Loaded<Self> {
        part.expect("model")?;
        let kinds = part.get::<Vec<&str>>("kinds")?.into_iter().map(ColumnKind::named);
        let kinds: Vec<_> = kinds.collect::<Option<_>>().ok_or_else(|| part.fault("kinds"))?;
        let name = |value: &Value| match value {
            Value::Text(text) => Ok(text.clone()),
            Value::Integer(integer) => Ok(integer.to_string()),
            _ => Err(part.fault("names")),
        };
        let names = part.get::<Option<&[Value]>>("names")?;
        let mut categories = part.positions("columns", kinds.len())?;
        categories.retain(|&column| kinds[column] == ColumnKind::Category);
        let reins = part.optional("reins", |part| {
            let columns = part.positions("columns", kinds.len())?;
            let (low, high) =
                (part.floats("low", columns.len())?, part.floats("high", columns.len())?);
            require(low.iter().zip(high).all(|(low, high)| low <= high), "its reins are crossed")?;
            Ok((0..columns.len()).map(|at| (columns[at], low[at], high[at])).collect())
        })?;
        let calibrated: &Part = part.get("system")?;
        let (system, bin_labels) = PredictiveSystem::from_table(calibrated.get("table")?)?;
        let model = Self {
            names: names.map(|names| names.iter().map(name).collect()).transpose()?,
            kinds,
            categories,
            learners: part.each("learners", Learner::from_part)?,
            reins: reins.unwrap_or_default(),
            outputs: part.get("outputs")?,
            difficulty: part.optional("difficulty", |part| {
                let learner = part.optional("learner", Learner::from_part)?;
                Ok(Difficulty { learner, floor: part.get("floor")? })
            })?,
            weights: Weights::from_part(part.get("weights")?, part.get("tempering")?)?,
            shape: part.optional("shape", Shape::from_part)?,
            blend: part.optional("blend", Blend::from_part)?,
            bins: part.optional("bins", Bins::from_part)?,
            system,
            bin_labels,
            task: match calibrated.kind.as_str() {
                "classes" => Task::Classes(Classes::from_parts(part.get("classes")?, calibrated)?),
                _ => Task::Labels(Labels::from_parts(part.get("range")?, calibrated)?),
            },
        };
        require(model.is_consistent(), "its parts do not match each other, or its columns")?;
        Ok(model)
    }

    fn is_consistent(&self) -> bool {
        let sigma = self.difficulty.as_ref().and_then(|own| own.learner.as_ref());
        let reads = [
            self.learners.iter().chain(sigma).map(Learner::least_columns).max(),
            self.shape.as_ref().map(Shape::least_columns),
            self.blend.as_ref().map(Blend::least_columns),
            self.bins.as_ref().map(Bins::least_columns),
            Some(self.weights.least_columns()),
        ];
        let made: usize = self.learners.iter().map(Learner::outputs).sum();
        let refined = self.shape.as_ref().map_or(self.outputs, Shape::outputs);
        let (fits_task, binned) = match &self.task {
            Task::Labels(labels) => {
                let plain = self.blend.is_none() && self.weights.by_class.is_none();
                (plain && labels.outputs() == refined, self.system.has_bins())
            }
            Task::Classes(classes) => {
                let counts = [
                    Some(classes.labels.len()),
                    self.blend.as_ref().map(Blend::outputs),
                    self.weights.by_class.as_ref().map(Vec::len),
                ];
                let alike = counts.into_iter().flatten().all(|count| count == self.outputs);
                (alike && self.shape.is_none() && self.difficulty.is_none(), classes.bins.is_some())
            }
        };
        reads.into_iter().flatten().all(|columns| columns <= self.kinds.len())
            && self.names.as_ref().is_none_or(|names| names.len() == self.kinds.len())
            && self.outputs > 0
            && (made == 0 || made == self.outputs)
            && (self.shape.is_none() || self.outputs == 1)
            && sigma.is_none_or(|learner| learner.outputs() == 1)
            && !matches!(self.bins, Some(Bins::Difficulty(_, [a, b])) if a.max(b) >= refined)
            && fits_task
            && self.bins.is_some() == binned
            && self.difficulty.is_some() == self.system.has_sigmas()
            && self.weights.are_used() == self.system.has_ratios()
    }

    /// The columns' names, if the source had any.
    pub fn column_names(&self) -> Option<&[String]> {
        self.names.as_deref()
    }

    /// What each of a row's cells holds.
    pub fn column_kinds(&self) -> &[ColumnKind] {
        &self.kinds
    }

    /// A classifier's classes, in the order of its sets. A regressor has none.
    pub fn classes(&self) -> Vec<Label<'_>> {
        match &self.task {
            Task::Classes(classes) => classes.labels.iter().filter_map(Label::plain).collect(),
            Task::Labels(_) => Vec::new(),
        }
    }

    /// What each row must bring beside its cells.
    pub fn needs(&self) -> Needs {
        Needs {
            outputs: if self.learners.is_empty() { self.outputs } else { 0 },
            likelihood_ratio: self.weights.are_given(),
            sigma: self.difficulty.as_ref().is_some_and(|own| own.learner.is_none()),
            bin: matches!(self.bins, Some(Bins::Given)),
        }
    }

    /// Makes a workspace with which [`Self::predict`] allocates nothing.
    pub fn workspace(&self) -> Workspace {
        let mut workspace = Workspace::default();
        // Every part runs even on a row that is then refused, and takes the memory that it needs.
        let (cells, outputs) = (vec![f64::NAN; self.kinds.len()], vec![0.0; self.needs().outputs]);
        self.evaluate(Features::new(&cells).outputs(&outputs), &mut workspace);
        workspace
    }

    /// Runs the wrapped model, the ratio and the model of the errors on one row.
    ///
    /// # Errors
    /// For a row of the wrong length, a cell that is no [`category_code`] where one belongs, a row
    /// that the wrapped model has no answer for, or values other than those of [`Self::needs`].
    pub fn predict<'a>(
        &'a self,
        features: Features,
        workspace: &'a mut Workspace,
    ) -> Result<Prediction<'a>, Error> {
        features.check(self)?;
        let (prediction, is_answered) = self.evaluate(features, workspace);
        if is_answered { Ok(prediction) } else { Err(Error::NoAnswer) }
    }

    fn evaluate<'a>(
        &'a self,
        features: Features,
        Workspace { scratch, reined, outputs, refined, key, order, scores }: &'a mut Workspace,
    ) -> (Prediction<'a>, bool) {
        let row = Inputs::one(features.cells, &[]);
        let mut held = row;
        if !self.reins.is_empty() {
            features.cells.clone_into(reined);
            self.reins.iter().for_each(|&(at, low, high)| reined[at] = reined[at].clamp(low, high));
            held = Inputs::one(reined, &[]);
        }
        outputs.clear();
        outputs.extend(features.outputs);
        for learner in &self.learners {
            let first = outputs.len();
            outputs.resize(first + learner.outputs(), 0.0);
            apply(learner, held, &mut outputs[first..], scratch);
        }
        let learnt_sigma = self.difficulty.as_ref().and_then(|Difficulty { learner, floor }| {
            let mut sigma = [0.0];
            apply(learner.as_ref()?, row, &mut sigma, scratch);
            Some(if sigma[0] < *floor { *floor } else { sigma[0] })
        });
        let is_answered = Domain::FINITE.holds(outputs) & learnt_sigma.is_none_or(f64::is_finite);
        let sigma = learnt_sigma.or(features.sigma);
        // The caller's model has no reins, and may have run away along such a column.
        let far = self.learners.is_empty()
            && self.reins.iter().any(|&(at, low, high)| {
                (features.cells[at] - reined[at]).abs() > SLACK * (high - low)
            });
        let Weighed { weight, untempered, beyond } =
            self.weights.weigh(row, features.ratio, far, scratch);
        let outputs = if let Some(shape) = &self.shape {
            refined.resize(shape.outputs(), 0.0);
            apply(shape, Inputs::one(features.cells, &[outputs[0], untempered]), refined, scratch);
            refined
        } else if let Some(blend) = &self.blend {
            refined.resize(blend.outputs(), 0.0);
            apply(blend, Inputs::one(features.cells, outputs), refined, scratch);
            refined
        } else {
            outputs
        };
        match &self.task {
            Task::Labels(_) => outputs.sort_unstable_by(f64::total_cmp),
            Task::Classes(classes) => classes.scores(outputs, order, scores),
        }
        let bin = self.bins.as_ref().map(|bins| {
            let (known, centre) = match &self.task {
                Task::Labels(labels) => (&self.bin_labels, labels.centre(outputs)),
                Task::Classes(classes) => (
                    classes.bins.as_ref().unwrap_or(&self.bin_labels),
                    outputs.iter().copied().fold(0.0, f64::max),
                ),
            };
            known.id(bins.label(features, centre, (outputs, sigma), key))
        });
        let is_answered = is_answered && Domain::FINITE.holds(outputs);
        (Prediction { model: self, outputs, scores, weight, sigma, bin, beyond }, is_answered)
    }
}

impl Prediction<'_> {
    /// The point prediction, the sorted quantiles before calibration, or the classes' probabilities.
    pub fn outputs(&self) -> &[f64] {
        self.outputs
    }

    /// The closed central interval. A bound that the data cannot support is infinite.
    ///
    /// # Errors
    /// For a classifier, or a `confidence` outside `[0, 1]`.
    pub fn interval(&self, confidence: f64) -> Result<(f64, f64), Error> {
        let labels = self.labels()?;
        let ends = self.model.system.interval(self.row(labels.offset(self.outputs)), confidence)?;
        Ok(labels.interval(self.outputs, ends, self.beyond))
    }

    /// A quantile of the label.
    ///
    /// # Errors
    /// For a classifier, or a `level` outside `[0, 1]`.
    pub fn quantile(&self, level: f64, side: Side) -> Result<f64, Error> {
        let labels = self.labels()?;
        let value =
            self.model.system.quantile(self.row(labels.offset(self.outputs)), level, side)?;
        Ok(labels.quantile(self.outputs, value, level, side, self.beyond))
    }

    /// Writes whether each of [`Model::classes`] is in the set.
    ///
    /// # Errors
    /// For a regressor, a `confidence` outside `[0, 1]`, or `members` of another length.
    pub fn set(&self, confidence: f64, members: &mut [bool]) -> Result<(), Error> {
        let Task::Classes(classes) = &self.model.task else {
            return Err(Error::Task("a regressor gives intervals, not sets"));
        };
        Domain::PROBABILITY.check("confidence", &[confidence])?;
        check_length("members", members.len(), self.outputs.len())?;
        classes.set(self, confidence, members)
    }

    fn labels(&self) -> Result<&Labels, Error> {
        match &self.model.task {
            Task::Labels(labels) => Ok(labels),
            Task::Classes(_) => Err(Error::Task("a classifier gives sets, not bounds")),
        }
    }

    fn row(&self, y_hat: f64) -> Row {
        Row { y_hat, ratio: self.weight, sigma: self.sigma, bin: self.bin }
    }
}
