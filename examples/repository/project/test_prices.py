import unittest

from prices import discounted


class Discounts(unittest.TestCase):
    def test_a_discount_is_a_share_of_the_price(self):
        self.assertEqual(discounted(200, 10), 180)
