//! Keeps centres on the unit sphere under the cosine metric.

use crate::Data;
use crate::matrix::normalize;

/// Makes `center` fit for `data`: of unit length, if that is spherical. Opposite directions can
/// cancel, and then `fallback` is as good a centre as any.
pub fn fit_center(data: &Data, center: &mut [f64], fallback: &[f64]) {
    if data.is_spherical() && !normalize(center) {
        center.copy_from_slice(fallback);
    }
}
