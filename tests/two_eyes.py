import json

from tests.conftest import person, save


def write_users_with_two_eyes(root, users, pictures):
    """OpenEDS2019's layout. As there, nothing says which of a user's eyes a picture shows; here they take turns."""
    mapping = []
    for user in range(users):
        names = [f"{user * pictures + shot:012}.png" for shot in range(pictures)]
        for shot, name in enumerate(names):
            save(root / "Semantic_Segmentation_Dataset/train/images" / name, person(2 * user + shot % 2, shot).image)
        mapping.append({"id": f"U{user}", "semantic_segmenation_images": names})
    (root / "OpenEDS_train_userID_mapping_to_images.json").write_text(json.dumps(mapping))
    return root
