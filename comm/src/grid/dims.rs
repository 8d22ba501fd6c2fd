//! Choosing the dimensions of a grid.

use super::check_limits;
use farside_transport::{Result, error};

/// Fills in the zeros of `dims` so that the product is `size`. Like `MPI_Dims_create`, it makes
/// them as equal as possible, and puts the largest first.
pub fn fill_dims(size: usize, dims: &[usize]) -> Result<Vec<usize>> {
    check_limits(size, dims.len())?;
    let fixed = dims.iter().fold(1, |product: usize, &dim| product.saturating_mul(dim.max(1)));
    let free = dims.iter().filter(|&&dim| dim == 0).count();
    if free == 0 && fixed != size {
        return Err(error!(
            Argument,
            "the grid {dims:?} does not hold exactly {size} ranks: make the product of its \
             dimensions {size}, or pass 0 for a dimension to have it chosen"
        ));
    }
    if !size.is_multiple_of(fixed) {
        return Err(error!(
            Argument,
            "the grid {dims:?} cannot hold exactly {size} ranks: the product of the dimensions \
             that are not 0 must divide {size}"
        ));
    }
    let mut dims = dims.to_vec();
    let unset = dims.iter_mut().filter(|dim| **dim == 0);
    unset.zip(even_factors(size / fixed, free)).for_each(|(dim, factor)| *dim = factor);
    Ok(dims)
}

/// `count` factors of `product` in falling order, each as small as those before it allow.
fn even_factors(product: usize, count: usize) -> Vec<usize> {
    /// Searches for such factors among `divisors`, which is in rising order.
    fn search(product: usize, count: usize, divisors: &[usize]) -> Option<Vec<usize>> {
        if product == 1 {
            return Some(vec![1; count]);
        }
        divisors.iter().enumerate().find_map(|(index, &first)| {
            if !product.is_multiple_of(first) || first.saturating_pow(count as u32) < product {
                return None;
            }
            let mut factors = search(product / first, count - 1, &divisors[..=index])?;
            factors.insert(0, first);
            Some(factors)
        })
    }
    let small = (1..=product.isqrt()).filter(|&divisor| product.is_multiple_of(divisor));
    let mut divisors: Vec<_> = small.flat_map(|divisor| [divisor, product / divisor]).collect();
    divisors.sort_unstable();
    divisors.dedup();
    search(product, count, &divisors).expect("the product and ones are such factors")
}
