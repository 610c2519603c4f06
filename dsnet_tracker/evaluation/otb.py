"""The sequences of OTB: subsets, attributes and lengths (Wu, Lim and Yang, TPAMI 2015)."""

_SUBSETS = {
    "OTB-2013": """
        Basketball Bolt Boy Car4 CarDark CarScale Coke Couple Crossing David David2 David3 Deer Dog1
        Doll Dudek FaceOcc1 FaceOcc2 Fish FleetFace Football Football1 Freeman1 Freeman3 Freeman4
        Girl Ironman Jogging-1 Jogging-2 Jumping Lemming Liquor Matrix Mhyang MotorRolling
        MountainBike Shaking Singer1 Singer2 Skating1 Skiing Soccer Subway Suv Sylvester Tiger1
        Tiger2 Trellis Walking Walking2 Woman
    """,
    "OTB-50": """
        Basketball Biker Bird1 BlurBody BlurCar2 BlurFace BlurOwl Bolt Box Car1 Car4 CarDark
        CarScale ClifBar Couple Crowds David Deer Diving DragonBaby Dudek Football Freeman4 Girl
        Human3 Human4-2 Human6 Human9 Ironman Jump Jumping Liquor Matrix MotorRolling Panda RedTeam
        Shaking Singer2 Skating1 Skating2-1 Skating2-2 Skiing Soccer Surfer Sylvester Tiger2 Trellis
        Walking Walking2 Woman
    """,
}

_ATTRIBUTES = {
    "illumination variation": """
        Basketball Box Car1 Car2 Car24 Car4 CarDark Coke Crowds David Doll FaceOcc2 Fish Human2
        Human4-2 Human7 Human8 Human9 Ironman KiteSurf Lemming Liquor Man Matrix Mhyang MotorRolling
        Shaking Singer1 Singer2 Skating1 Skiing Soccer Sylvester Tiger1 Tiger2 Trans Trellis Woman
    """,
    "scale variation": """
        Biker BlurBody BlurCar2 BlurOwl Board Box Boy Car1 Car2 Car24 Car4 CarScale ClifBar Couple
        Crossing Dancer David Diving Dog Dog1 Doll DragonBaby Dudek FleetFace Freeman1 Freeman3
        Freeman4 Girl Girl2 Gym Human2 Human3 Human4-2 Human5 Human6 Human7 Human8 Human9 Ironman
        Jump Lemming Liquor Matrix MotorRolling Panda RedTeam Rubik Shaking Singer1 Skater Skater2
        Skating1 Skating2-1 Skating2-2 Skiing Soccer Surfer Toy Trans Trellis Twinnings Vase Walking
        Walking2 Woman
    """,
    "occlusion": """
        Basketball Biker Bird2 Bolt Box CarScale ClifBar Coke Coupon David David3 Doll DragonBaby
        Dudek FaceOcc1 FaceOcc2 Football Freeman4 Girl Girl2 Human3 Human4-2 Human5 Human6 Human7
        Ironman Jogging-1 Jogging-2 Jump KiteSurf Lemming Liquor Matrix Panda RedTeam Rubik Singer1
        Skating1 Skating2-1 Skating2-2 Soccer Subway Suv Tiger1 Tiger2 Trans Walking Walking2 Woman
    """,
    "deformation": """
        Basketball Bird1 Bird2 BlurBody Bolt Bolt2 Couple Crossing Crowds Dancer Dancer2 David
        David3 Diving Dog Dudek FleetFace Girl2 Gym Human3 Human4-2 Human5 Human6 Human7 Human8
        Human9 Jogging-1 Jogging-2 Jump Mhyang Panda Singer2 Skater Skater2 Skating1 Skating2-1
        Skating2-2 Skiing Subway Tiger1 Tiger2 Trans Walking Woman
    """,
    "motion blur": """
        Biker BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board Box Boy Car1 Car2
        ClifBar David Deer DragonBaby FleetFace Girl2 Human2 Human7 Human9 Ironman Jump Jumping
        Liquor MotorRolling Soccer Tiger1 Tiger2 Woman
    """,
    "fast motion": """
        Biker Bird1 Bird2 BlurBody BlurCar1 BlurCar2 BlurCar3 BlurCar4 BlurFace BlurOwl Board Boy
        Car1 Car2 CarScale ClifBar Coke Couple Crossing Deer DragonBaby Dudek FleetFace Human6
        Human7 Human9 Ironman Jump Jumping Lemming Liquor Matrix MotorRolling Skater2 Skating2-1
        Skating2-2 Soccer Surfer Tiger1 Tiger2 Toy Vase Woman
    """,
    "in-plane rotation": """
        Bird2 BlurBody BlurFace BlurOwl Bolt Box Boy CarScale ClifBar Coke Dancer David David2 Deer
        Diving Dog1 Doll DragonBaby Dudek FaceOcc2 FleetFace Football Football1 Freeman1 Freeman3
        Freeman4 Girl Gym Ironman Jump KiteSurf Matrix MotorRolling MountainBike Panda RedTeam Rubik
        Shaking Singer2 Skater Skater2 Skiing Soccer Surfer Suv Sylvester Tiger1 Tiger2 Toy Trellis
        Vase
    """,
    "out-of-plane rotation": """
        Basketball Biker Bird2 Board Bolt Box Boy CarScale Coke Couple Crossing Dancer David David2
        David3 Dog Dog1 Doll DragonBaby Dudek FaceOcc2 FleetFace Football Football1 Freeman1
        Freeman3 Freeman4 Girl Girl2 Gym Human2 Human3 Human6 Ironman Jogging-1 Jogging-2 Jump
        KiteSurf Lemming Liquor Matrix Mhyang MountainBike Panda RedTeam Rubik Shaking Singer1
        Singer2 Skater Skater2 Skating1 Skating2-1 Skating2-2 Skiing Soccer Surfer Sylvester Tiger1
        Tiger2 Toy Trellis Twinnings Woman
    """,
    "out of view": """
        Biker Bird1 Board Box ClifBar DragonBaby Dudek Human6 Ironman Lemming Liquor Panda Suv
        Tiger2
    """,
    "background clutter": """
        Basketball Board Bolt2 Box Car1 Car2 Car24 CarDark ClifBar Coke Couple Coupon Crossing
        Crowds David3 Deer Dudek Football Football1 Human3 Ironman Liquor Matrix Mhyang MotorRolling
        MountainBike Shaking Singer2 Skating1 Soccer Subway Trellis
    """,
    "low resolution": """
        Biker Box Car1 Deer Ironman MotorRolling Panda RedTeam Surfer Walking2
    """,
}

_FRAME_COUNTS = """
    Basketball:725 Biker:142 Bird1:408 Bird2:99 BlurBody:334 BlurCar1:742 BlurCar2:585 BlurCar3:357
    BlurCar4:380 BlurFace:493 BlurOwl:631 Board:698 Bolt:350 Bolt2:293 Box:1161 Boy:602 Car1:1020
    Car2:913 Car24:3059 Car4:659 CarDark:393 CarScale:252 ClifBar:472 Coke:291 Couple:140 Coupon:327
    Crossing:120 Crowds:347 Dancer:225 Dancer2:150 David:471 David2:537 David3:252 Deer:71
    Diving:215 Dog:127 Dog1:1350 Doll:3872 DragonBaby:113 Dudek:1145 FaceOcc1:892 FaceOcc2:812
    Fish:476 FleetFace:707 Football:362 Football1:74 Freeman1:326 Freeman3:460 Freeman4:283 Girl:500
    Girl2:1500 Gym:767 Human2:1128 Human3:1698 Human4-2:667 Human5:713 Human6:792 Human7:250
    Human8:128 Human9:305 Ironman:166 Jogging-1:307 Jogging-2:307 Jump:122 Jumping:313 KiteSurf:84
    Lemming:1336 Liquor:1741 Man:134 Matrix:100 Mhyang:1490 MotorRolling:164 MountainBike:228
    Panda:1000 RedTeam:1918 Rubik:1997 Shaking:365 Singer1:351 Singer2:366 Skater:160 Skater2:435
    Skating1:400 Skating2-1:473 Skating2-2:473 Skiing:81 Soccer:392 Subway:175 Surfer:376 Suv:945
    Sylvester:1345 Tiger1:354 Tiger2:365 Toy:271 Trans:124 Trellis:569 Twinnings:472 Vase:271
    Walking:412 Walking2:500 Woman:597
"""

OTB_ATTRIBUTES = {name: frozenset(members.split()) for name, members in _ATTRIBUTES.items()}
"""The sequences that have each attribute. Every sequence has at least one."""

OTB_SUBSETS = {name: frozenset(members.split()) for name, members in _SUBSETS.items()} | {
    "OTB-100": frozenset().union(*OTB_ATTRIBUTES.values())
}

OTB_FRAME_COUNTS = {
    name: int(count) for name, count in (entry.split(":") for entry in _FRAME_COUNTS.split())
}
"""The number of labelled frames in each sequence."""

TIGER1_START_INDEX = 5
"""OTB starts Tiger1 at its sixth frame."""

GOT10K_NAMES = {
    "Human4-2": "Human4",
    **{f"{video}-{n}": f"{video}.{n}" for video in ("Jogging", "Skating2") for n in (1, 2)},
}
"""The got10k toolkit's names for OTB sequences, where they differ."""

_NAMES_BY_ALIAS = {name.lower(): name for name in OTB_FRAME_COUNTS} | {
    alias.lower(): name for name, alias in GOT10K_NAMES.items()
}


def normalize_name(name: str) -> str:
    """A key under which all spellings of a name are equal: jogging_1, Jogging.1 and Jogging-1."""
    return _NAMES_BY_ALIAS.get(name.lower().replace("_", "-"), name).lower()


def identify_otb_sequence(name: str, frame_count: int) -> str | None:
    """OTB's spelling of `name`, if OTB has a sequence of that name and length; else None.

    The length keeps a user's own `dog` or `box` from being taken for OTB's.
    """
    otb_name = _NAMES_BY_ALIAS.get(normalize_name(name))
    if otb_name is None:
        return None
    # Copies of OTB differ in length: some lack Tiger1's first frames, or one last frame.
    missing_count = OTB_FRAME_COUNTS[otb_name] - frame_count
    is_cut_tiger1 = otb_name == "Tiger1" and missing_count == TIGER1_START_INDEX
    return otb_name if missing_count in (0, 1) or is_cut_tiger1 else None
