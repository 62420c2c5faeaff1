"""Generated TF-IDF documents."""

import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import TfidfTransformer


def topics(n_documents, n_terms, n_topics, seed, length=80):
    """CSR rows and their topics. Terms follow Zipf's law; a third are in the topic's own order."""
    rng = np.random.default_rng(seed)
    truth = rng.integers(n_topics, size=n_documents)
    frequency = 1 / np.arange(3, n_terms + 3)
    terms = rng.choice(n_terms, (n_documents, length), p=frequency / frequency.sum())
    vocabularies = np.array([rng.permutation(n_terms) for _ in range(n_topics)])
    terms = np.where(rng.random(terms.shape) < 1 / 3, vocabularies[truth[:, None], terms], terms)
    starts = np.arange(n_documents + 1) * length
    counts = sparse.csr_matrix((np.ones(terms.size), terms.ravel(), starts), (n_documents, n_terms))
    counts.sum_duplicates()
    return TfidfTransformer().fit_transform(counts), truth
