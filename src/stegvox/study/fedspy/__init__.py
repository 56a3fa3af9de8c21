"""The evaluation of FedSpy (Tian et al., 2023), and the questions that it left open."""
